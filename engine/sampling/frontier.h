// The input and the output of choosing edges: the nodes to choose them for,
// and the edges that were chosen.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_FRONTIER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_FRONTIER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "engine/base/cancel.h"
#include "engine/base/status.h"
#include "engine/graph/time_search.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// A set of ordered pairs of nodes.
class PairSet {
 public:
  void Add(NodeId first, NodeId second) {
    firsts_.insert(first);
    pairs_.insert(uint64_t{first} << 32 | second);
  }
  bool AnyStartsAt(NodeId first) const { return firsts_.contains(first); }
  bool Contains(NodeId first, NodeId second) const {
    return pairs_.contains(uint64_t{first} << 32 | second);
  }
  bool empty() const { return pairs_.empty(); }

 private:
  absl::flat_hash_set<NodeId> firsts_;
  absl::flat_hash_set<uint64_t> pairs_;
};

// The nodes whose edges of one type are to be chosen, and the rules that say
// which of those edges are eligible.
struct Frontier {
  // The number of a node's edges, counted from its latest, that a draw of
  // `fanout` edges may choose among.
  uint64_t MaxEligible(uint64_t fanout) const {
    return latest_only ? fanout : UINT64_MAX;
  }

  const Snapshot& snapshot;
  // The edge type and direction, and the columns of times and weights, if any.
  EdgeOrder order;
  std::span<const NodeId> nodes;
  uint32_t first_owner;  // The local id of nodes[0]. The others count up.
  // If `order` has a time, an edge of nodes[i] must lie in time_ranges[i].
  std::span<const TimeRange> time_ranges;
  bool latest_only;         // Whether to take the latest edges instead of any.
  const PairSet& excluded;  // The (node, neighbor) pairs that are not eligible.
  // Fails if the batch would be too large with this many edges for the whole
  // frontier. Call it before allocating memory for them.
  absl::FunctionRef<absl::Status(ByteCount)> check_edge_count;
  Cancelled cancelled;
};

// A list of edges of one type, as three parallel arrays. An edge's owner is the
// node that it was chosen for, and its neighbor is its other end.
struct ChosenEdges {
  size_t size() const { return ids.size(); }

  absl::Status Resize(size_t size) {
    AG_RETURN_IF_ERROR(owners.Resize(size));
    AG_RETURN_IF_ERROR(neighbors.Resize(size));
    return ids.Resize(size);
  }

  void Truncate(size_t size) {
    owners.Truncate(size);
    neighbors.Truncate(size);
    ids.Truncate(size);
  }

  // Overwrites edge `i` with edge `j` of `from`, which may be this list.
  void Set(size_t i, const ChosenEdges& from, size_t j) {
    owners[i] = from.owners[j];
    neighbors[i] = from.neighbors[j];
    ids[i] = from.ids[j];
  }

  Scratch<uint32_t> owners;  // Local ids.
  // Node ids when chosen. SubgraphBuilder then replaces them with local ids.
  Scratch<uint32_t> neighbors;
  Scratch<uint64_t> ids;  // The engine's edge ids; see public_edge_ids.h.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_FRONTIER_H_
