// The rows that are asked for most, within a budget.
//
// A row may live in one set of a few ways. Each way counts its uses, and a row
// that wants in wears down the count under the set's clock hand, and takes that
// way only at zero. So rows that are read once do not push out the hubs.
//
// Thread-safe, and no one ever waits: a set that another thread is in counts as
// a miss. That also makes it safe in a forked child.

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
  // For `rows` rows. The budget covers the bookkeeping too, and may be zero.
  static absl::StatusOr<RowCache> Create(uint64_t budget, uint64_t rows,
                                         size_t row_bytes);

  // Copies the row to `out`, if it is here.
  bool Find(uint64_t id, std::byte* out) const;
  void Offer(uint64_t id, const std::byte* row) const;

  void Prefetch(uint64_t id) const;

 private:
  struct Set;

  RowCache(Buffer sets, Buffer rows, size_t row_bytes)
      : sets_(std::move(sets)), rows_(std::move(rows)), row_bytes_(row_bytes) {}

  // Calls `visit(set, its first row)` and returns what it does; or false, if
  // the set is busy.
  bool WithSet(uint64_t id, const auto& visit) const;

  Buffer sets_;
  Buffer rows_;
  size_t row_bytes_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_CACHE_H_
