// Starts a subgraph from the seed nodes or the links of a query.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SEEDING_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SEEDING_H_

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/link_seeds.h"
#include "engine/sampling/query.h"
#include "engine/sampling/reply_size.h"
#include "engine/sampling/sampled_subgraph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Resets `subgraph` to hold only the seeds of `query`, which has passed its
// Check. For a query of links, the seeds are the ends of the links and of their
// negatives, and the result has their local ids. Otherwise the result is empty.
absl::StatusOr<LinkEnds> SeedSubgraph(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context,
                                      ReplySize& reply_size,
                                      SampledSubgraph& subgraph);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SEEDING_H_
