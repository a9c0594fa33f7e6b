// Presents a typed, directed graph as one undirected graph. The node types get
// consecutive ranges of one id space, and a node's neighbors are those of every
// edge type, in both directions.

#ifndef AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_
#define AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// A view must not outlive its graph.
class UndirectedView {
 public:
  static absl::StatusOr<UndirectedView> Of(const StaticGraph& graph);

  uint32_t num_nodes() const { return first_ids_.back(); }
  // Returns the view's id for node 0 of a node type.
  uint32_t first(size_t type) const { return first_ids_[type]; }
  size_t TypeOf(uint32_t node) const {
    return std::ranges::upper_bound(first_ids_, node) - first_ids_.begin() - 1;
  }

  // Calls `visit(ids, first, count)` with the node's row in each index. A
  // neighbor's id in the view is `first` plus its entry in `ids`. Each entry
  // stands for `count` edges: 2 if one symmetric index serves both directions,
  // and 1 otherwise.
  void ForEachRun(uint32_t node, const auto& visit) const {
    const size_t type = TypeOf(node);
    for (const Index& index : indexes_[type]) {
      const uint64_t* bounds = index.offsets + (node - first_ids_[type]);
      visit(std::span(index.neighbors + bounds[0], bounds[1] - bounds[0]),
            index.first, index.count);
    }
  }

 private:
  // One direction of an edge type. See ForEachRun for `first` and `count`.
  struct Index {
    const uint64_t* offsets;
    const NodeId* neighbors;
    uint32_t first;
    uint32_t count;
  };

  // The first id of each node type, followed by the number of nodes.
  std::vector<uint32_t> first_ids_ = {0};
  // The indexes whose rows belong to each node type.
  std::vector<std::vector<Index>> indexes_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_
