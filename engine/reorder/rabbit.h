// Rabbit Order (Arai, Shiokawa, Yamamuro, Onizuka and Iwamura, IPDPS 2016),
// which numbers the nodes of each community consecutively, for locality.
//
// Every node starts as a community of its own, and nodes are visited by
// ascending degree. A visit merges the node's community into the neighboring
// community that raises modularity most, if any raises it. The merges form a
// forest: its trees are the partitions, and a depth-first walk of them is the
// order.
//
// In the paper, threads merge concurrently. Here they only propose merges, for
// a round of nodes, against the state before that round. One thread then
// commits the proposals in order, and recomputes any that an earlier commit may
// have changed. So the result does not depend on the number of threads.

#ifndef AETHERGRAPH_ENGINE_REORDER_RABBIT_H_
#define AETHERGRAPH_ENGINE_REORDER_RABBIT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// The new order and the partitions of one node type.
struct NodeOrder {
  std::vector<NodeId> order;  // order[new id] is the node's old id.
  // Each node's partition, indexed by old id. Partition numbers never decrease
  // along `order`, and all node types share one numbering.
  std::vector<uint32_t> partitions;
};

// Returns a NodeOrder for each node type. Edges of all types count equally, and
// their directions and weights are ignored. If `threads` is zero, it uses one
// for each available core.
absl::StatusOr<std::vector<NodeOrder>> RabbitOrder(
    const StaticGraph& graph, size_t threads = 0,
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_REORDER_RABBIT_H_
