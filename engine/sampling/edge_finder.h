#ifndef AETHERGRAPH_ENGINE_SAMPLING_EDGE_FINDER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_EDGE_FINDER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Tests whether edges of one type exist. It searches whichever direction
// already has an index, so that a test never causes one to be built.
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

#endif  // AETHERGRAPH_ENGINE_SAMPLING_EDGE_FINDER_H_
