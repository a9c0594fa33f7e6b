// How readers see one direction of an edge type: each node has a row of
// positions, and each position holds a neighbor and an edge id.
//
// Both steps work on many items at once and prefetch ahead, because one item is
// one cache miss. Both check what they read, so a damaged file is an error.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
#define AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/csr.h"

namespace aethergraph {

class Adjacency {
 public:
  explicit Adjacency(const Csr& base) : base_(&base) {}

  // Sets rows[i] to the row of nodes[i], which exists.
  absl::Status Locate(std::span<const NodeId> nodes, Row* rows) const;

  // Sets neighbors[i] to the neighbor at positions[i], which lies in a located
  // row, and replaces the position with its edge id.
  absl::Status Resolve(std::span<uint64_t> positions, NodeId* neighbors) const;

  absl::StatusOr<bool> Contains(NodeId node, NodeId neighbor) const;

 private:
  const Csr* base_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
