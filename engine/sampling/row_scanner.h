// Chooses one node's edges the plain way: list the row, keep what is eligible,
// and draw. It needs no index, and takes time in the node's degree.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/hop.h"

namespace aethergraph {

// Working memory for one thread.
class RowScanner {
 public:
  // Appends the edges of hop.nodes[position] to `out`.
  absl::Status Choose(const Hop& hop, const OrderedEdges& index,
                      uint32_t position, ChosenEdges& out);

 private:
  struct Edge {
    auto operator<=>(const Edge&) const = default;

    int64_t time;
    uint64_t id;
    NodeId neighbor;
  };

  absl::Status FindEligible(const Hop& hop, const OrderedEdges& index,
                            uint32_t position);
  absl::Status Filter(const Hop& hop, uint32_t position);
  absl::Status SumEligibleWeights(const Snapshot& snapshot, ColumnId column);

  LiveRows live_;
  Scratch<uint64_t> ids_;
  Scratch<NodeId> neighbors_;
  Scratch<int64_t> values_;  // Gathered times or weights.
  Scratch<Edge> eligible_;
  Scratch<double> weights_;
  Scratch<uint64_t> sums_;
  Scratch<uint64_t> draw_memory_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_
