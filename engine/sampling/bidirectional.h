// Makes sampled edges run both ways, as PyG's subgraph type "bidirectional".

#ifndef AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_
#define AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/sampling/hop.h"

namespace aethergraph {

// `own`, and `reverse` turned around, with each pair once, sorted by owner and
// neighbor. A pair in both keeps the id from `own`. Both hold local ids, and
// the owners of `own` are below `num_owners`.
absl::StatusOr<ChosenEdges> WithReverses(const ChosenEdges& own,
                                         const ChosenEdges& reverse,
                                         uint64_t num_owners);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_BIDIRECTIONAL_H_
