// A reader's view of one direction of an edge type, which merges the base with
// the delta. Reading takes two steps. Locate maps each node to its row, a range
// of positions. Resolve maps the positions that the caller chose to neighbors
// and edge ids.
//
// Both steps work on many items at once and prefetch ahead, because each item
// costs a cache miss. Both check what they read, so a damaged file gives an
// error. Resolving a position takes time logarithmic in the number of changes
// to its row.

#ifndef AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
#define AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/csr.h"
#include "engine/graph/delta.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// A node's row in the base, with the roots of its two C-trees in the Delta.
struct LiveRow {
  bool changed() const { return inserted != kNull || deleted != kNull; }

  Row base;
  Handle inserted = kNull;
  Handle deleted = kNull;
  uint32_t num_inserted = 0;  // Open does not set this.
};

// The state that Locate writes and Resolve reads. It is unused if the delta is
// empty.
using LiveRows = Scratch<LiveRow>;

class Adjacency {
 public:
  // A node past the base's last row has no edges in the base. `arena` may be
  // null if the delta is empty.
  Adjacency(const Csr& base, const Delta& delta, EntryKind kind,
            const Arena* arena)
      : base_(&base), delta_(delta), kind_(kind), arena_(arena) {}
  explicit Adjacency(const Csr& base)
      : Adjacency(base, {}, EntryKind::kBare, nullptr) {}

  bool changed() const { return !delta_.empty(); }
  const Csr& base() const { return *base_; }
  EntryKind kind() const { return kind_; }
  const Arena& arena() const { return *arena_; }  // Requires changed().

  // Sets rows[i] to the row of nodes[i].
  absl::Status Locate(std::span<const NodeId> nodes, Row* rows,
                      LiveRows& live) const;

  // Sets neighbors[i] to the neighbor at positions[i], and replaces
  // positions[i] with that edge's id. Each position must lie in a row from the
  // last call of Locate with the same `live`.
  absl::Status Resolve(std::span<uint64_t> positions, NodeId* neighbors,
                       const LiveRows& live) const;

  // Returns the neighbors at a range of such positions, unchecked, or nullopt
  // if their row has changed.
  std::optional<std::span<const NodeId>> StoredNeighbors(
      const Row& positions, const LiveRows& live) const;

  // Sets rows[i] to the base row and the C-trees of nodes[i]. It takes at most
  // kLiveBlock nodes.
  absl::Status Open(std::span<const NodeId> nodes, LiveRow* rows) const;

  // Returns the row's neighbors in the base, including deleted ones.
  std::span<const NodeId> BaseNeighbors(const LiveRow& row) const {
    return base_->neighbors.As<NodeId>().subspan(row.base.first,
                                                 row.base.degree);
  }

  // Returns how many edges of the base row, deleted or not, come before an
  // untimed edge to `neighbor`. It is zero if the base is not sorted by
  // neighbor.
  uint64_t PlaceOf(const LiveRow& row, NodeId neighbor) const;

  // Whether the row has an edge to `neighbor`, whose PlaceOf is `place`. If the
  // row is timed or unsorted, this is a linear scan.
  bool Contains(const LiveRow& row, NodeId neighbor, uint64_t place) const;

  // Returns the number of edges that a row from Open has now.
  uint64_t Degree(const LiveRow& row) const {
    if (!row.changed()) return row.base.degree;
    return row.base.degree - TreeSize(*arena_, row.deleted) +
           TreeSize(*arena_, row.inserted);
  }

  // Returns the offset in the base row of the deleted edge that has `rank`
  // deleted ones before it, or UINT64_MAX if there is none.
  uint64_t DeletedOffset(const LiveRow& row, uint32_t rank) const {
    return row.deleted != kNull && rank < TreeSize(*arena_, row.deleted)
               ? CTree<uint32_t>(*arena_).At(row.deleted, rank)
               : UINT64_MAX;
  }

  // Returns how many of the first `place` edges of the base row remain.
  uint32_t KeptBefore(const LiveRow& row, uint32_t place) const {
    return place - CTree<uint32_t>(*arena_).Rank(row.deleted, place);
  }

  // Calls `visit(offset, edge)` for each deleted edge of the base row, in
  // order. The edge's time is not set.
  void ForEachDeleted(const LiveRow& row, const auto& visit) const {
    CTree<uint32_t>(*arena_).ForEach(row.deleted, [&](uint32_t offset) {
      visit(offset, RowEdge{.id = base_->EdgeId(row.base.first + offset),
                            .neighbor = BaseNeighbors(row)[offset]});
    });
  }

  // Calls `visit(place, edge)` for each inserted edge of the row, in order.
  void ForEachInserted(const LiveRow& row, const auto& visit) const {
    WithEntryType(kind_, [&]<class Entry>() {
      CTree<Entry>(*arena_).ForEach(row.inserted, [&](const Entry& entry) {
        visit(uint32_t{entry.place}, EdgeOf(entry, base_->id_space));
      });
    });
  }

 private:
  absl::Status LocateInBase(std::span<const NodeId> nodes, Row* rows) const;
  absl::Status ResolveInBase(std::span<uint64_t> positions,
                             NodeId* neighbors) const;
  template <class Entry, bool kAnyDeleted>
  absl::Status ResolveLive(std::span<uint64_t> positions, NodeId* neighbors,
                           const LiveRows& live) const;

  const Csr* base_;
  Delta delta_;
  EntryKind kind_;
  const Arena* arena_;
};

// How many rows a pass over live rows takes at a time: few enough that what one
// pass prefetches is still in the cache for the next.
inline constexpr size_t kLiveBlock = 256;

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ADJACENCY_H_
