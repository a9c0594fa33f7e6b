#ifndef AETHERGRAPH_RDMA_HOST_STAGE_H_
#define AETHERGRAPH_RDMA_HOST_STAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/memory/block_pool.h"
#include "rdma/stage.h"

namespace aethergraph {

// Checks a slot for each of `wanted` and copies its row to `out`, in one pass.
// Appends the torn ones to `torn`.
void CompactSlots(const uint64_t* slots, WantedRows wanted, size_t row_bytes,
                  std::byte* out, std::vector<WantedRow>& torn);

// Its rows come from `pool`, which outlives it.
absl::StatusOr<std::unique_ptr<Stage>> NewHostStage(size_t part_bytes,
                                                    BlockPool& pool);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_HOST_STAGE_H_
