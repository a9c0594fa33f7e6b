#ifndef AETHERGRAPH_ENGINE_STORE_OVERWRITTEN_ROWS_H_
#define AETHERGRAPH_ENGINE_STORE_OVERWRITTEN_ROWS_H_

#include <cstdint>

#include "engine/memory/array.h"
#include "engine/memory/chunked_array.h"

namespace aethergraph {

// The rows of a base column that have been updated, in the order of the
// updates. They tell which parts of a derived index are out of date. The writer
// appends, and a copy is a snapshot that any thread may read.
class OverwrittenRows {
 public:
  bool empty() const { return size_ == 0 && complete_; }

  // Whether the rows are listed. They are not if the column is too wide to hold
  // times or weights, or if so many were updated that an index is of no use.
  bool complete() const { return complete_; }
  uint64_t size() const { return size_; }
  uint64_t operator[](uint64_t i) const { return rows_[i]; }

  // Notes an update of one row of `base`.
  void Add(uint64_t row, const Array& base) {
    if (!complete_) return;
    constexpr uint64_t kAlwaysListed = 64;
    if (base.data.size() <= base.rows() * sizeof(int64_t) &&
        size_ < kAlwaysListed + base.rows() / 8) {
      rows_.Writable(size_++) = row;
    } else {
      *this = OverwrittenRows();
      complete_ = false;
    }
  }

 private:
  ChunkedArray<uint64_t> rows_;
  uint64_t size_ = 0;
  bool complete_ = true;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_OVERWRITTEN_ROWS_H_
