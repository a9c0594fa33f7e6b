// Turns the links of a query, and their negatives, into seed nodes in the order
// that PyG gives them.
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
#include "engine/sampling/frontier.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// The local ids of the sources, and of the destinations. In each list the links
// come first, and then the negatives. Triplet negatives add no sources.
using LinkEnds = std::array<std::vector<uint32_t>, 2>;

// The seed nodes for a query of links.
struct LinkSeeds {
  // Draws the negatives and lays out the seeds. `query` has passed its Check.
  static absl::StatusOr<LinkSeeds> Of(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const LinkOptions& options,
                                      const ReadContext& context);

  // The seeds of the sources' node type, and those of the destinations' type.
  // If the two types are the same, the first list has them all.
  std::array<std::vector<int64_t>, 2> nodes;
  // The times of nodes[0] and then of nodes[1]. Empty if the query has none.
  std::vector<int64_t> times;
  LinkEnds local_ids;
};

// Returns the (node, neighbor) pairs of `edge_type` that would reveal the
// query's links to a model. For example, when sampling in-edges, the link 1>2
// gives (2, 1) in its own edge type and (1, 2) in the reverse type.
PairSet TargetPairs(const Schema& schema, const SampleQuery& query,
                    const LinkOptions& options, uint32_t edge_type);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LINK_SEEDS_H_
