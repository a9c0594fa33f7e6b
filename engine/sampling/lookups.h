// Answers the queries that read neighbors, degrees, edges, attributes or
// partitions without sampling. query.h describes each answer.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LOOKUPS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LOOKUPS_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"

namespace aethergraph {

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const NeighborsQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const DegreesQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const HasEdgesQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const FeaturesQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot, const RowsQuery& query,
                             const ReadContext& context);
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const PartitionsQuery& query,
                             const ReadContext& context);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LOOKUPS_H_
