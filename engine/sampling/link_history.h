// Draws historical negatives (Poursafaei et al., NeurIPS 2022): pairs that were
// linked earlier, but are not at the link's time. A model that merely remembers
// edges cannot tell them from true links.
//
// A negative keeps its link's source. Its destination is uniform among the
// distinct nodes that the source had an edge to before the link's time, without
// those that an edge or a link of the query joins it to at that very time. With
// the edges 0>1 and 0>2 at time 1, 0>3 at 2, 0>2 at 5 and 0>4 at 6, the link
// 0>3 at time 5 can get only the negative 0>1. Edges without times are all
// earlier.
//
// Each distinct source's row is read once for a query.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LINK_HISTORY_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LINK_HISTORY_H_

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

class LinkHistory {
 public:
  // Draws `count` negatives, where negative i belongs to link i modulo the
  // number of links. `query` has passed its Check.
  static absl::StatusOr<LinkHistory> Of(const Snapshot& snapshot,
                                        const SampleQuery& query,
                                        const LinkOptions& options,
                                        uint64_t count,
                                        const ReadContext& context);

  // Returns a negative's destination, or nothing if its link has no history.
  std::optional<NodeId> drawn(uint64_t negative) const {
    return drawn_[negative];
  }

  // Whether an edge or a link of the query joins the pair at `time`. It knows
  // only the source and time of each link. Without times, pass INT64_MAX.
  bool IsLinked(NodeId src, NodeId dst, int64_t time) const {
    return linked_.contains({src, dst, time});
  }

 private:
  class Drawer;

  std::vector<std::optional<NodeId>> drawn_;
  absl::flat_hash_set<std::tuple<NodeId, NodeId, int64_t>> linked_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LINK_HISTORY_H_
