// A typed, directed graph as one undirected graph: the node types' ids follow
// each other, and a node's neighbors are those of every type in both
// directions.

#ifndef AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_
#define AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// Valid as long as the graph.
class UndirectedView {
 public:
  static absl::StatusOr<UndirectedView> Of(const StaticGraph& graph);

  uint32_t num_nodes() const { return firsts_.back(); }
  uint32_t first(size_t type) const { return firsts_[type]; }
  size_t TypeOf(uint32_t node) const {
    return std::ranges::upper_bound(firsts_, node) - firsts_.begin() - 1;
  }

  // Calls `visit(ids, first, count)` for each run of the node's neighbors. A
  // neighbor is `first` plus its id, and stands for `count` edges.
  void ForEachRun(uint32_t node, const auto& visit) const {
    const size_t type = TypeOf(node);
    for (const Index& index : indexes_[type]) {
      const uint64_t* bounds = index.offsets + (node - firsts_[type]);
      visit(std::span(index.neighbors + bounds[0], bounds[1] - bounds[0]),
            index.first, index.count);
    }
  }

 private:
  struct Index {
    const uint64_t* offsets;
    const NodeId* neighbors;
    uint32_t first;
    uint32_t count;
  };

  std::vector<uint32_t> firsts_ = {0};
  std::vector<std::vector<Index>> indexes_;  // By the type of their rows.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_REORDER_UNDIRECTED_VIEW_H_
