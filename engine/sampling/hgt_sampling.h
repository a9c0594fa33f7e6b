// HGSampling (Hu, Dong, Wang and Sun, "Heterogeneous Graph Transformer", WWW
// 2020), which draws a fixed number of nodes of each type at each hop, and
// favors those that are tied most closely to the batch.
//
// Each node outside the batch has a budget. A node that joins the batch draws
// up to a fanout of edges of each type, and shares a budget of 1 equally among
// the edges of a type. A hop then draws nodes without replacement, in
// proportion to the squares of their budgets. With the seeds [0, 1] and the
// edges 2>0, 2>1 and 3>1, node 2 has the budget 3/2 and node 3 has 1/2, so a
// draw of one node takes node 2 nine times in ten. Budgets last from hop to
// hop.
//
// This adds only nodes. The builder induces the edges among them.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_HGT_SAMPLING_H_
#define AETHERGRAPH_ENGINE_SAMPLING_HGT_SAMPLING_H_

#include "absl/status/status.h"
#include "engine/sampling/subgraph_builder.h"

namespace aethergraph {

// Adds the hops that the node counts of the builder's query ask for.
absl::Status SampleByBudgets(SubgraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_HGT_SAMPLING_H_
