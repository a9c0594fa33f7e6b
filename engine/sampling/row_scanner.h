// Draws edges for one node the plain way: list its row, keep the eligible
// edges, and draw among them. This needs no index by time or weight, but takes
// time proportional to the degree of the node.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/edge_values.h"
#include "engine/sampling/frontier.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class RowScanner {
 public:
  // Draws edges for frontier.nodes[node_index], and appends them to `out`.
  absl::Status Choose(const Frontier& frontier, DrawPlan plan,
                      const OrderedEdges& index, uint32_t node_index,
                      ChosenEdges& out);

 private:
  // Sets eligible_ to the node's eligible edges, or to the latest
  // `max_eligible` of them if there are more, in the frontier's order.
  absl::Status FindEligible(const Frontier& frontier, const OrderedEdges& index,
                            uint32_t node_index, uint64_t max_eligible);
  // Sets eligible_ to the edges of ids_ and neighbors_ that lie in the node's
  // range of time and are not excluded.
  absl::Status Filter(const Frontier& frontier, uint32_t node_index);

  LiveRows live_;
  Scratch<uint64_t> ids_;
  Scratch<NodeId> neighbors_;
  EdgeValues values_;
  Scratch<RowEdge> eligible_;
  Scratch<uint64_t> sums_;
  Scratch<uint64_t> draw_memory_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_ROW_SCANNER_H_
