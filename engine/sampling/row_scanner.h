// Draws edges for one node the plain way: list its row, keep the eligible
// edges, and draw among them. This needs no index by time or weight, but takes
// time proportional to the degree of the node.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/frontier.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class RowScanner {
 public:
  // Draws edges for frontier.nodes[node_index], and appends them to `out`.
  absl::Status Choose(const Frontier& frontier, DrawPlan plan,
                      const OrderedEdges& index, uint32_t node_index,
                      ChosenEdges& out);

 private:
  // Edges compare by time, and then by id.
  struct Edge {
    auto operator<=>(const Edge&) const = default;

    int64_t time;  // Meaningless unless the frontier's order has a time.
    uint64_t id;
    NodeId neighbor;
  };

  // Sets eligible_ to the node's eligible edges, or to the latest
  // `max_eligible` of them if there are more.
  absl::Status FindEligible(const Frontier& frontier, const OrderedEdges& index,
                            uint32_t node_index, uint64_t max_eligible);
  // Sets eligible_ to the edges of ids_ and neighbors_ that lie in the node's
  // range of time and are not excluded.
  absl::Status Filter(const Frontier& frontier, uint32_t node_index);
  // Sets sums_ to the running sums of the weights of eligible_.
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
