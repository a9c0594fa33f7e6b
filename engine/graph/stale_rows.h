#ifndef AETHERGRAPH_ENGINE_GRAPH_STALE_ROWS_H_
#define AETHERGRAPH_ENGINE_GRAPH_STALE_ROWS_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "engine/graph/schema.h"

namespace aethergraph {

// The rows of a derived index that can no longer be used, as when a weight in
// them has been overwritten. A stale row is read from the live graph instead,
// which is slower but gives the same result. The snapshots of all epochs can
// therefore share one set, which only grows. Thread-safe, without a lock.
class StaleRows {
 public:
  explicit StaleRows(uint64_t num_rows) : words_(num_rows / 64 + 1) {}

  // The row must be one of `num_rows`, as it must for Contains.
  void Add(NodeId row) { words_[row / 64] |= uint64_t{1} << row % 64; }
  bool Contains(NodeId row) const {
    return (words_[row / 64] >> row % 64 & 1) != 0;
  }

  // How many of the overwritten times, and of the overwritten weights, have had
  // their rows added.
  std::atomic<uint64_t> times_seen = 0;
  std::atomic<uint64_t> weights_seen = 0;

 private:
  std::vector<std::atomic<uint64_t>> words_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_STALE_ROWS_H_
