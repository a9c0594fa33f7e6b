#ifndef AETHERGRAPH_ENGINE_SAMPLING_CHANGED_NODES_H_
#define AETHERGRAPH_ENGINE_SAMPLING_CHANGED_NODES_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Answers the query from the snapshot's ChangeJournal.
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const ChangedNodesQuery& query,
                             const ReadContext& context);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_CHANGED_NODES_H_
