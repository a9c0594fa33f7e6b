// Where a FeatureCache keeps its rows. A memory only moves bytes, as it is told
// to; SlotIndex makes every decision.

#ifndef AETHERGRAPH_CLIENT_CACHE_CACHE_MEMORY_H_
#define AETHERGRAPH_CLIENT_CACHE_CACHE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cache/slot_index.h"
#include "engine/memory/block_pool.h"
#include "engine/sampling/batch.h"

namespace aethergraph {

// The rows of one attribute of one batch, while they are put together.
class Delivery {
 public:
  virtual ~Delivery() = default;

  // The most rows that one call of Copy should take.
  virtual size_t step() const = 0;

  // Copies what `slots`, a list of uint32, hold now to the rows from `first`
  // on. No later Write changes the result.
  virtual void Copy(size_t first, const Buffer& slots) = 0;

  // Replaces the rows at `positions` by those of `fetched`, which is named and
  // typed as the attribute is, and adds the result to `batch`.
  virtual absl::Status Finish(std::span<const uint32_t> positions,
                              Field fetched, Batch& batch) = 0;
};

// The slots of one attribute. Several threads may copy from them at once, but
// Resize and Write must run alone.
class Slots {
 public:
  virtual ~Slots() = default;

  // Keeps the contents of the slots that remain.
  virtual absl::Status Resize(size_t slots) = 0;
  virtual absl::Status Write(const Placements& placed, const Array& rows) = 0;
  virtual absl::StatusOr<std::unique_ptr<Delivery>> Deliver(size_t rows) = 0;
};

class CacheMemory {
 public:
  virtual ~CacheMemory() = default;

  // Returns no slots yet. They allocate from `pool`, which must outlive them.
  virtual std::unique_ptr<Slots> NewSlots(size_t row_bytes,
                                          BlockPool& pool) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_CACHE_MEMORY_H_
