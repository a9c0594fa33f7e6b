// The queries that involve no sampling.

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
absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const PartitionsQuery& query,
                             const ReadContext& context);

// Tests pairs in whichever index an edge type has, so that none is built for
// it.
class EdgeFinder {
 public:
  static absl::StatusOr<EdgeFinder> Of(const Snapshot& snapshot,
                                       uint32_t edge_type);

  absl::StatusOr<bool> Has(NodeId src, NodeId dst) const;

 private:
  EdgeFinder(const Adjacency& edges, Direction direction)
      : edges_(edges), direction_(direction) {}

  Adjacency edges_;
  Direction direction_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LOOKUPS_H_
