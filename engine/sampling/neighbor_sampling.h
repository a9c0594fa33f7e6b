// Multi-hop neighbor sampling, as in GraphSAGE (Hamilton, Ying and Leskovec,
// NeurIPS 2017), for any number of node and edge types.
//
// Each hop draws up to a fanout of edges for each node that the hop before it
// added. With seeds [4, 1] and edges 0>1 and 3>0, two hops give
//
//   n_id = [4, 1, 0, 3]    edge_index = [[2, 3], [1, 2]]
//
// Nodes and edges are in hop order, and edges point the way they do in the
// graph.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_NEIGHBOR_SAMPLING_H_
#define AETHERGRAPH_ENGINE_SAMPLING_NEIGHBOR_SAMPLING_H_

#include "absl/status/status.h"
#include "engine/sampling/subgraph_builder.h"

namespace aethergraph {

// Adds the hops that the fanouts of the builder's query ask for.
absl::Status SampleNeighbors(SubgraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_NEIGHBOR_SAMPLING_H_
