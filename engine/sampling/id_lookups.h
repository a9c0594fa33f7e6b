// Answers the queries that translate node ids to external ids, and back.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ID_LOOKUPS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ID_LOOKUPS_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"

namespace aethergraph {

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const ExternalIdsQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot, const NodesQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const DeletedNodesQuery& query,
                             const ReadContext& context);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_ID_LOOKUPS_H_
