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

// `slots` holds one slot for each of `wanted`. In one pass, this verifies each
// slot's checksum and copies its row to the wanted position in `out`. It
// appends the rows whose slots were torn to `torn`, and returns whether any of
// those was lost (see lost_slot.h).
bool CompactSlots(const uint64_t* slots, WantedRows wanted, size_t row_bytes,
                  std::byte* out, std::vector<WantedRow>& torn);

// Returns a stage that checks slots on the CPU. It allocates results from
// `pool`, which must outlive it.
absl::StatusOr<std::unique_ptr<Stage>> NewHostStage(size_t part_bytes,
                                                    BlockPool& pool);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_HOST_STAGE_H_
