// Neighborhoods by visit counts, as in PinSAGE (Ying et al., KDD 2018).
//
// Each node of a frontier starts some short random walks. The other nodes that
// they visit most, up to the fanout, become its neighbors, however far away
// they are. Of equal counts, the node that was visited first is taken. With the
// edges 1>0 and 2>1, ten walks of length 2 from node 0 that never stop early
// give
//
//   n_id = [0, 1, 2]    edge_index = [[1, 2], [0, 0]]    visits = [10, 10]
//
// A walk makes a visit each time that it has followed the edge type, or the
// metapath that stands for it. If that joins two node types, the walk goes back
// along the same edge types before it makes the next visit.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_PINSAGE_SAMPLING_H_
#define AETHERGRAPH_ENGINE_SAMPLING_PINSAGE_SAMPLING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/sampling/subgraph_builder.h"

namespace aethergraph {

// The int64 array of each edge type that has the visits of each edge.
inline constexpr std::string_view kVisits = "visits";

// Adds the hops that the fanouts of the builder's query ask for.
absl::Status SampleByVisits(SubgraphBuilder& builder);

// Returns the steps that a walk for `edge_type` repeats: those to a visit, and
// those that lead back if any are needed. `options` has passed its Check.
std::vector<EdgeOrder> WalkCycle(const Schema& schema,
                                 const SamplingOptions& options,
                                 uint32_t edge_type);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_PINSAGE_SAMPLING_H_
