#include "engine/sampling/edge_finder.h"

#include <utility>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<EdgeFinder> EdgeFinder::Of(const Snapshot& snapshot,
                                          uint32_t edge_type) {
  const Direction direction = snapshot.HasIndex(edge_type, Direction::kOut)
                                  ? Direction::kOut
                                  : Direction::kIn;
  AG_ASSIGN_OR_RETURN(const Adjacency edges,
                      snapshot.Edges(edge_type, direction));
  return EdgeFinder(edges, direction);
}

absl::StatusOr<bool> EdgeFinder::Has(NodeId src, NodeId dst) const {
  if (direction_ == Direction::kIn) std::swap(src, dst);
  LiveRow row;
  AG_RETURN_IF_ERROR(edges_.Open({&src, 1}, &row));
  return edges_.Contains(row, dst, edges_.PlaceOf(row, dst));
}

}  // namespace aethergraph
