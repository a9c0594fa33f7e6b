// What one step of sampling is asked for, and what it gives.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_HOP_H_
#define AETHERGRAPH_ENGINE_SAMPLING_HOP_H_

#include <cstdint>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "engine/base/cancel.h"
#include "engine/base/status.h"
#include "engine/graph/time_search.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/draw.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Ordered pairs of nodes.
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

// Edges of one type, to be chosen for each node of a frontier.
struct Hop {
  // How many of a row's latest edges are eligible.
  uint64_t most() const { return latest ? plan.fanout : UINT64_MAX; }

  const Snapshot& snapshot;
  EdgeOrder order;
  DrawPlan plan;
  bool latest;
  std::span<const NodeId> nodes;
  uint32_t first_owner;               // The local id of nodes[0].
  std::span<const TimeRange> ranges;  // By node, if the order has a time.
  const PairSet& excluded;            // Of a node and a neighbor.
  // Whether the hop may have so many edges. Ask before making room for them.
  absl::FunctionRef<absl::Status(ByteCount)> admit;
  Cancelled cancelled;
};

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

  void Set(size_t i, const ChosenEdges& from, size_t j) {
    owners[i] = from.owners[j];
    neighbors[i] = from.neighbors[j];
    ids[i] = from.ids[j];
  }

  Scratch<uint32_t> owners;     // The local id of the node that drew the edge.
  Scratch<uint32_t> neighbors;  // Its other end; later, that one's local id.
  Scratch<uint64_t> ids;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_HOP_H_
