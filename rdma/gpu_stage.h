#ifndef AETHERGRAPH_RDMA_GPU_STAGE_H_
#define AETHERGRAPH_RDMA_GPU_STAGE_H_

#include <algorithm>
#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "rdma/stage.h"

namespace aethergraph {

// The size of a part on a GPU. Each part costs a launch, so it is far larger
// than on the host, where it should stay in the cache.
constexpr size_t GpuPartBytesFor(size_t row_bytes) {
  return std::max(size_t{4} << 20, Stage::PartBytesFor(row_bytes));
}

// Returns a stage that checks slots on a GPU, on a stream of its own. With
// `gpu_direct`, the RDMA card writes the slots straight to the GPU, and
// Register fails if it cannot. Otherwise the card writes them to pinned host
// memory, and the stage copies them to the GPU.
absl::StatusOr<std::unique_ptr<Stage>> NewGpuStage(size_t part_bytes, int gpu,
                                                   bool gpu_direct = false);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_GPU_STAGE_H_
