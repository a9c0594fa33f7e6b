// Makes sampled edges run both ways, like PyG's subgraph type "bidirectional".

#ifndef AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_
#define AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/sampling/frontier.h"

namespace aethergraph {

// Returns the edges of `own` together with those of `reverse` turned around,
// sorted by owner and neighbor. Each pair of nodes appears once, and a pair
// that is in both lists keeps its id from `own`. Both lists hold local ids, and
// the owners in the result must be below `num_owners`.
absl::StatusOr<ChosenEdges> WithReverses(const ChosenEdges& own,
                                         const ChosenEdges& reverse,
                                         uint64_t num_owners);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_
