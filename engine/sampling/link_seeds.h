// Turns links, and their negatives, into seed nodes, laid out as PyG does.
//
// In a disjoint batch every end is a seed of its own: the sources, then the
// destinations. Otherwise each node is a seed once, in ascending order.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LINK_SEEDS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LINK_SEEDS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/hop.h"
#include "engine/sampling/query.h"

namespace aethergraph {

struct LinkSeeds {
  static absl::StatusOr<LinkSeeds> Of(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const LinkOptions& options,
                                      const ReadContext& context);

  // Of the sources' type, and of the destinations' if that is another.
  std::array<std::vector<int64_t>, 2> nodes;
  std::vector<int64_t> times;  // Of both in turn, if the query has times.
  // The local ids of the sources, and of the destinations.
  std::array<std::vector<uint32_t>, 2> local_ids;
};

// The query's links as rows of `edge_type` hold them, in the query's direction:
// as they are in their own type, and turned around in one that reverses it.
PairSet TargetsIn(const Schema& schema, const SampleQuery& query,
                  const LinkOptions& options, uint32_t edge_type);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LINK_SEEDS_H_
