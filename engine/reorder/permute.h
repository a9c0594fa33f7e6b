// Gives a graph's nodes new ids.

#ifndef AETHERGRAPH_ENGINE_REORDER_PERMUTE_H_
#define AETHERGRAPH_ENGINE_REORDER_PERMUTE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// Returns the graph with its nodes renumbered: orders[type][new id] is a node's
// old id. Node attributes and external ids move with their nodes. Edges keep
// their ids, and so their attributes.
absl::StatusOr<StaticGraph> Permute(
    const StaticGraph& graph, std::span<const std::vector<int64_t>> orders);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_REORDER_PERMUTE_H_
