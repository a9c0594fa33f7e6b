// How readers see one direction of an edge type, base and delta together: each
// node has a row of positions, and each position holds a neighbor and an edge
// id.
//
// Both steps work on many items at once and prefetch ahead, because one item is
// one cache miss. Both check what they read, so a damaged file is an error.
// Resolving a position takes time logarithmic in the changes to its row.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
#define AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/csr.h"
#include "engine/graph/delta.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// A row with its changes.
struct LiveRow {
  Row base;
  Handle inserted = kNull;
  Handle deleted = kNull;

  // Once located, its positions are `kept` of the base's surviving edges, from
  // the rank `first_kept` on, and then its entries from `first_inserted` on.
  uint32_t first_kept = 0;
  uint32_t kept = 0;
  uint32_t first_inserted = 0;
};

// What Locate leaves for Resolve.
using LiveRows = Scratch<LiveRow>;

class Adjacency {
 public:
  // Nodes past the base's rows have empty ones. An empty delta needs no arena.
  Adjacency(const Csr& base, const Delta& delta, EntryKind kind,
            const Arena* arena)
      : base_(&base), delta_(delta), kind_(kind), arena_(arena) {}

  bool changed() const { return !delta_.empty(); }
  const Csr& base() const { return *base_; }
  const Arena& arena() const { return *arena_; }  // If it has changed.

  // Sets rows[i] to the row of nodes[i].
  absl::Status Locate(std::span<const NodeId> nodes, Row* rows,
                      LiveRows& live) const;

  // Sets neighbors[i] to the neighbor at positions[i], which lies in a row from
  // the last Locate with `live`, and replaces the position with its edge id.
  absl::Status Resolve(std::span<uint64_t> positions, NodeId* neighbors,
                       const LiveRows& live) const;

  // Sets rows[i] to the parts of the row of nodes[i]. For a few hundred nodes.
  absl::Status Open(std::span<const NodeId> nodes, LiveRow* rows) const;

  // The base's neighbors, deleted ones included.
  std::span<const NodeId> BaseNeighbors(const LiveRow& row) const {
    return base_->neighbors.As<NodeId>().subspan(row.base.first,
                                                 row.base.degree);
  }

  // A search in an untimed row, and a scan in a timed or unsorted one.
  bool Contains(const LiveRow& row, NodeId neighbor) const;

 private:
  absl::Status LocateInBase(std::span<const NodeId> nodes, Row* rows) const;
  absl::Status ResolveInBase(std::span<uint64_t> positions,
                             NodeId* neighbors) const;
  template <class Entry>
  absl::Status ResolveLive(std::span<uint64_t> positions, NodeId* neighbors,
                           const LiveRows& live) const;

  const Csr* base_;
  Delta delta_;
  EntryKind kind_;
  const Arena* arena_;
};

// How many nodes or positions a pass over live rows takes at a time: few enough
// that what one pass prefetches is still in the cache for the next.
inline constexpr size_t kLiveBlock = 256;

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
