#ifndef AETHERGRAPH_RDMA_GPU_STAGE_H_
#define AETHERGRAPH_RDMA_GPU_STAGE_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "rdma/stage.h"

namespace aethergraph {

// Returns a stage that checks slots on a GPU, on a stream of its own. The RDMA
// card writes the slots straight to the GPU if it can. Otherwise it writes them
// to pinned host memory, and the stage copies them to the GPU.
absl::StatusOr<std::unique_ptr<Stage>> NewGpuStage(size_t part_bytes, int gpu);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_GPU_STAGE_H_
