// Rabbit Order (Arai, Shiokawa, Yamamuro, Onizuka and Iwamura, IPDPS 2016).
//
// Nodes are visited by ascending degree. Each merges, with all that has merged
// into it, into the neighboring community that raises modularity most, if any
// does. The merges form a forest: its trees are the partitions, and a
// depth-first walk of them is the order.
//
// The paper's threads race. Here they only propose merges, for a round of nodes
// against the state before it. One thread then commits them in order, and
// proposes again where an earlier commit may have changed the answer. So the
// result does not depend on the number of threads.

#ifndef AETHERGRAPH_ENGINE_REORDER_RABBIT_H_
#define AETHERGRAPH_ENGINE_REORDER_RABBIT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// Of one node type.
struct NodeOrder {
  std::vector<NodeId> order;  // order[new id] is the old one.
  // By old id. They ascend along the order, and all types share their numbers.
  std::vector<uint32_t> partitions;
};

// Edges of all types count alike, without direction or weight. Zero threads
// means one for each core.
absl::StatusOr<std::vector<NodeOrder>> RabbitOrder(
    const StaticGraph& graph, size_t threads = 0,
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_REORDER_RABBIT_H_
