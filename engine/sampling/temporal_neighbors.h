// The neighborhoods that TGAT (Xu et al., ICLR 2020) and TGN (Rossi et al.,
// 2020) read: padded tables in which each hop looks back from the time of the
// edge that it has just crossed.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_TEMPORAL_NEIGHBORS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_TEMPORAL_NEIGHBORS_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/sampling/stepper.h"

namespace aethergraph {

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const TemporalNeighborsQuery& query,
                             const ReadContext& context, Stepper& stepper);

// Builds the indexes that LookUp will need, or waits until they are built.
absl::Status PrepareIndexes(const Snapshot& snapshot,
                            const TemporalNeighborsQuery& query,
                            Cancelled cancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_TEMPORAL_NEIGHBORS_H_
