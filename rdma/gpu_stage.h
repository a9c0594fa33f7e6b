#ifndef AETHERGRAPH_RDMA_GPU_STAGE_H_
#define AETHERGRAPH_RDMA_GPU_STAGE_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "rdma/stage.h"

namespace aethergraph {

// Checks slots on a GPU, on a stream of its own. The card writes them there if
// it can, and else to pinned host memory, from which they are copied.
absl::StatusOr<std::unique_ptr<Stage>> NewGpuStage(size_t part_bytes, int gpu);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_GPU_STAGE_H_
