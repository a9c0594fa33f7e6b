// Draws negative links by rejection sampling. A negative is a random pair of
// nodes that a link predictor learns to score below the true links.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_NEGATIVES_H_
#define AETHERGRAPH_ENGINE_SAMPLING_NEGATIVES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Appends the query's negatives: to `src` and `dst` if they are binary, and to
// `dst` alone if they are triplets. Negative i belongs to link i modulo the
// number of links, and none of its nodes is later than that link's time.
// The pool must not be NegativePool::kFixed.
absl::Status DrawNegatives(const Snapshot& snapshot, const SampleQuery& query,
                           const LinkOptions& options,
                           const ReadContext& context,
                           std::vector<int64_t>& src,
                           std::vector<int64_t>& dst);

// Lists the indexes that DrawNegatives may have to build.
std::vector<EdgeOrder> OrdersForNegatives(const Schema& schema,
                                          const SampleQuery& query,
                                          const LinkOptions& options);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_NEGATIVES_H_
