// A cache of a column's most frequently read rows, within a memory budget.
//
// It is set-associative: a row's id selects one set of a few entries ("ways").
// Eviction is a CLOCK policy with a use count for each way. A row that is
// offered to a full set advances the set's hand, and replaces the way there if
// its count is zero; otherwise it only decrements the count. So rows that are
// read once do not evict those of high-degree nodes.
//
// Thread-safe, and no thread ever waits: a set that another thread is using
// counts as a miss. That also makes the cache safe in a forked child.

#ifndef AETHERGRAPH_ENGINE_FEATURES_ROW_CACHE_H_
#define AETHERGRAPH_ENGINE_FEATURES_ROW_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"

namespace aethergraph {

class RowCache {
 public:
  // Creates a cache for a column of `rows` rows. `budget` is in bytes, includes
  // the bookkeeping, and may be zero.
  static absl::StatusOr<RowCache> Create(uint64_t budget, uint64_t rows,
                                         size_t row_bytes);

  // Copies the row to `out` and returns true, if the row is cached.
  bool Find(uint64_t id, std::byte* out) const;
  // Caches a copy of the row, if the eviction policy admits it.
  void Offer(uint64_t id, const std::byte* row) const;

  // Prefetches the set in which Find will look for the row.
  void Prefetch(uint64_t id) const;

 private:
  struct Set;

  RowCache(Buffer sets, Buffer rows, size_t row_bytes)
      : sets_(std::move(sets)), rows_(std::move(rows)), row_bytes_(row_bytes) {}

  // Locks the set of `id` and returns `visit(set, address of its first row)`.
  // Returns false without a call if the set is busy or the cache has no sets.
  bool WithSet(uint64_t id, const auto& visit) const;

  Buffer sets_;
  Buffer rows_;
  size_t row_bytes_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_CACHE_H_
