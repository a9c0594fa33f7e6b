// Holds the bytes of the rows that have been written to a ragged column. Each
// version of a row has a block of its own, which never moves or changes, and is
// freed once no reader can see it. Only the column's writer may use the heap.

#ifndef AETHERGRAPH_ENGINE_FEATURES_ROW_HEAP_H_
#define AETHERGRAPH_ENGINE_FEATURES_ROW_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "engine/memory/ragged.h"

namespace aethergraph {

class RowHeap {
 public:
  // Returns a copy of `row`, which is the row `id` from `epoch` on.
  RowSpan Put(uint64_t id, RowSpan row, uint64_t epoch);

  // Frees the versions that no reader at epoch `oldest` or later needs.
  void Reclaim(uint64_t oldest);

  // Returns about how much memory the heap takes.
  uint64_t bytes() const { return bytes_; }

 private:
  using Block = std::vector<std::byte>;

  struct Replaced {
    uint64_t at;  // The epoch of the write that replaced it.
    Block block;
  };

  absl::flat_hash_map<uint64_t, Block> current_;
  std::deque<Replaced> replaced_;  // In ascending order of `at`.
  uint64_t bytes_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_HEAP_H_
