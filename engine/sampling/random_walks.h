// Random walks: uniform, weighted, along a metapath, or biased as in node2vec
// (Grover and Leskovec, KDD 2016). A block of walks takes each step together,
// so that their cache misses overlap. Walks without weights or a bias are in
// uniform_walks.h.
//
// A node2vec step is proposed like any other, and accepted in proportion to its
// bias, as in KnightKing (Yang et al., SOSP 2019). A walk whose proposals keep
// being refused weighs all its node's edges instead, so extreme biases are slow
// but end.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_RANDOM_WALKS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_RANDOM_WALKS_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/sampling/stepper.h"

namespace aethergraph {

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const RandomWalksQuery& query,
                             const ReadContext& context, Stepper& stepper);

// Builds the indexes that LookUp will need, or waits until they are built.
absl::Status PrepareIndexes(const Snapshot& snapshot,
                            const RandomWalksQuery& query, Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_RANDOM_WALKS_H_
