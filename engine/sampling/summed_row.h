// A live row, seen as the prefix sums of its weights, without listing its
// changes. A weighted draw from it takes logarithmic time.
//
// The sum before an edge is the sum before its place in the base row, less the
// deleted edges before that, plus the inserted ones. Those two terms come from
// the row's C-trees, in which each branch remembers the sum of its left side.
// The first reader that needs a sum computes it. A write replaces only the
// branches on its path, so the next reader computes only those again.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SUMMED_ROW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SUMMED_ROW_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/graph/adjacency.h"
#include "engine/graph/weights.h"
#include "engine/sampling/edge_values.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Only one thread at a time may use it. It is valid as long as its parts.
class SummedRow {
 public:
  struct Parts {
    const Snapshot& snapshot;
    ColumnId weight;
    Adjacency edges;
    LiveRow row;
    WeightScale scale;
    // The prefix sums of the base row at that scale, with its deleted edges.
    std::span<const uint64_t> base_sums;
    // Whether those sums reach 2^63, as they can if a deleted edge was heavy.
    bool overflow;
    EdgeValues& values;  // Reads the weights of inserted edges.
  };

  explicit SummedRow(const Parts& parts);

  // Whether the parts have the row's own scale, and its weights are valid.
  // Nothing else may be called if not.
  bool Fits() const;

  // Returns a view of the edges with these ranks.
  SummedRow Part(const Row& ranks) const;

  // The number of sums, which is one more than the number of edges.
  size_t size() const { return ranks_.degree + 1; }

  // Returns the sum of the shares before the view's edge `i`.
  uint64_t operator[](uint64_t i) const;

  // Does for this view what its namesake in weights.h does.
  friend uint64_t FindWeighted(const SummedRow& row, uint64_t point);

 private:
  // A number of edges, and the sum of their shares.
  struct Totals {
    uint64_t rank = 0;
    uint64_t sum = 0;
  };
  // An edge, as the totals of the edges before it and its own share.
  struct Found {
    Totals before;
    uint64_t share = 0;
  };
  // The searches, for one type of inserted entry.
  template <class Entry>
  class Search;

  // Returns the last edge before which the total `member` is at most `value`.
  Found Find(uint64_t Totals::* member, uint64_t value) const;

  const Parts parts_;
  const uint64_t key_;  // The key of the sums in the branches.
  Totals deleted_;
  Totals whole_;
  Row ranks_;
  uint64_t origin_ = 0;  // The sum before the view.
  // The last edge that was found. A draw asks for its sums next.
  mutable Found last_ = {{.rank = UINT64_MAX - 1}};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SUMMED_ROW_H_
