#ifndef AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
#define AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/features/feature_table.h"
#include "engine/features/gather.h"
#include "engine/formats/manifest.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/derived_index.h"
#include "engine/graph/node_directory.h"
#include "engine/graph/reversed_delta.h"
#include "engine/graph/static_graph.h"
#include "engine/memory/arena.h"
#include "engine/memory/chunked_array.h"
#include "engine/store/change_journal.h"
#include "engine/store/overwritten_rows.h"
#include "engine/threads/epoch_clock.h"
#include "engine/threads/lazy.h"

namespace aethergraph {

// Returns the name of the cursor that holds the last epoch at which the type
// lost an attribute called `attribute`, by a drop or a rename. A purge needs
// that even if the name is in use again. The result has only a hash of the
// name.
std::string LostAttributeCursor(TypeId type, std::string_view attribute);

struct EdgeEnds {
  // Returns the ends of the edge to `neighbor` in a row of an index.
  static EdgeEnds Of(Direction direction, NodeId row, NodeId neighbor) {
    return direction == Direction::kOut ? EdgeEnds{row, neighbor}
                                        : EdgeEnds{neighbor, row};
  }

  NodeId src;
  NodeId dst;
};

// The edges, counts and attributes of a graph as of one epoch. It consists of a
// base, which is the immutable graph that was loaded or last checkpointed, and
// the changes made since. Every read goes through a snapshot. Immutable and
// thread-safe.
//
// The changes live in memory that the writer reuses. A snapshot with changes
// may therefore be used only while it is pinned, or by the writer itself.
class Snapshot {
 public:
  // Makes a snapshot of `base` with no changes.
  Snapshot(StaticGraph base, uint64_t epoch, Cursors cursors);

  uint64_t epoch() const { return epoch_; }
  const StaticGraph& base() const { return *base_; }
  // Whether anything has been written since the base.
  bool changed() const { return changed_; }
  const Schema& schema() const { return schema_; }
  const Cursors& cursors() const { return *cursors_; }
  uint64_t bytes() const { return base_->bytes() + changed_bytes_; }

  const ChangeJournal& journal() const { return journal_; }

  // The deleted nodes and the external ids of a node type, which must exist.
  const NodeDirectory& nodes(uint32_t node_type) const {
    return nodes_[node_type];
  }

  // Returns the ends of the edge with this id, which must be below the type's
  // bound, or nullopt if it has been deleted. HasEdge is faster. The first call
  // of either may build a table; see Topology::PositionOf.
  absl::StatusOr<std::optional<EdgeEnds>> FindEdge(uint32_t edge_type,
                                                   uint64_t id) const;
  absl::StatusOr<bool> HasEdge(uint32_t edge_type, uint64_t id) const;
  // Like FindEdge, but looks only in one index, which must exist.
  absl::StatusOr<std::optional<EdgeEnds>> FindEdgeIn(uint32_t edge_type,
                                                     Direction direction,
                                                     uint64_t id) const;

  // Returns a time that no edge of the type is earlier than. It is exact
  // after a DeleteEdgesBefore, until other deletes or a checkpoint.
  int64_t EarliestTime(uint32_t edge_type) const {
    const EdgeTypeInfo& info = schema_.edge_types[edge_type];
    if (info.count == 0) return INT64_MAX;
    return info.timed() ? edges_[edge_type].earliest_time : INT64_MIN;
  }

  // Whether Edges can return this direction without building an index first.
  bool HasIndex(uint32_t edge_type, Direction direction) const;

  // Returns one direction of `edge_type`, which must exist, in the stored
  // order. The result is valid as long as the snapshot.
  absl::StatusOr<Adjacency> Edges(
      uint32_t edge_type, Direction direction,
      std::optional<Cancelled> cancelled = {}) const;

  // Like Edges, but a live graph that does not keep the direction always
  // derives it, from a pass over the nodes and the changes of this epoch.
  absl::StatusOr<Adjacency> EdgesEvenIfDerived(
      uint32_t edge_type, Direction direction,
      std::optional<Cancelled> cancelled) const;

  // The indexes in other orders; see ordered_edges.h.
  DerivedIndexes& derived() const { return *derived_; }

  // Returns a column with a row for each node or edge of the base, or null if a
  // live graph has none. The rows of those that remain are current, except for
  // the ones that Overwritten returns.
  const Array* BaseColumn(ColumnId column) const;
  OverwrittenRows Overwritten(ColumnId column) const;

  // Returns a number, never zero, for the values of an edge attribute of a live
  // graph. Snapshots of this process with the same number have the same base,
  // and the same value for each edge that both have.
  uint64_t Version(ColumnId column) const {
    return columns_.at(column.type)[column.attribute].version;
  }

  // Copies the attribute's rows for `ids`, which must exist, to `out`. Reads
  // from memory or the file's mapping, even if the column stays on disk.
  //
  // For a sharded attribute of a shard, this and the next two methods take the
  // numbers of its rows in place of ids; see Schema::ShardOf. Only Fetch
  // can read such an attribute if its base is strided.
  template <class Id>
  void Gather(TypeId type, size_t attribute, std::span<const Id> ids,
              std::span<std::byte> out) const {
    if (arena_ == nullptr) {
      return GatherRows(base_->column(type, attribute), ids, out);
    }
    columns_.at(type)[attribute].table->Gather(ids, epoch_, out);
  }

  // Takes the place of Gather for a ragged attribute, and sets rows[i] to the
  // bytes of the row ids[i]. They are valid as long as the snapshot.
  template <class Id>
  absl::Status FindRagged(ColumnId column, std::span<const Id> ids,
                          std::span<RowSpan> rows) const {
    const auto [type, attribute] = column;
    return arena_ == nullptr
               ? FindRows(base_->column(type, attribute), ids, rows)
               : columns_.at(type)[attribute].table->Find(ids, epoch_, rows);
  }

  // Copies rows as Gather does, but reads a column that stays on disk through
  // its RowReader, which can fail. Use this to answer queries.
  template <class Id>
  absl::Status Fetch(TypeId type, size_t attribute, std::span<const Id> ids,
                     std::span<std::byte> out) const;

  // Returns the attribute's FeatureTable if that is resident, meaning that it
  // holds every row itself, and otherwise null. Later snapshots have the
  // same table, until the attribute is dropped, renamed or replaced.
  std::shared_ptr<const FeatureTable> ResidentTable(ColumnId column) const;

  // Returns the mapping to the edge ids that users see. All other methods use
  // the engine's internal edge ids.
  const PublicEdgeIds& public_ids(uint32_t edge_type) const;

 private:
  friend class ColumnEditor;
  friend class Draft;
  friend class EdgeEditor;
  friend class TypeFlattener;

  // What has changed in an edge type since the base.
  struct LiveEdges {
    std::array<Delta, 2> deltas = {};  // Indexed by direction.
    EntryKind kind = EntryKind::kBare;
    // The ends of each inserted edge that has an id, indexed by that.
    ChunkedArray<EdgeEnds> ends = {};
    int64_t earliest_time = INT64_MIN;
    // For each direction, the `row_times` of DeltaWriter::DeleteBefore. It is
    // null until edges first expire. Only the writer may use it.
    std::shared_ptr<std::array<std::vector<int64_t>, 2>> row_times = nullptr;
    // The changes in the direction that has no index. It is null if there are
    // none, or if both directions are kept.
    std::shared_ptr<Lazy<ReversedDelta>> reversed = nullptr;
    // Whether a checkpoint has carried all the changes; see Draft::NoteCarried.
    bool carried = false;
  };

  // An attribute of a live graph.
  struct LiveColumn {
    std::string name;
    // The rows from the base or from the last replacement. Null if there are
    // neither.
    std::shared_ptr<const Array> base = nullptr;
    std::shared_ptr<FeatureTable> table = nullptr;  // Has every current row.
    OverwrittenRows overwritten = {};
    // Whether a row of `base` has been zeroed, for a deleted node.
    bool erased = false;
    uint64_t version = 0;  // See Version.
  };

  const Delta& DeltaOf(uint32_t edge_type, Direction direction) const {
    return edges_[edge_type].deltas[std::to_underlying(direction)];
  }
  Arena* ArenaOf(Direction direction) const {
    return (direction == Direction::kIn ? arena_ : out_arena_).get();
  }
  // Whether edges of this type were inserted or deleted since the base.
  bool EdgesChanged(uint32_t edge_type) const;
  // Returns the time of each edge of the base, by id, if the type is timed.
  std::span<const int64_t> BaseTimes(uint32_t edge_type) const;
  // Returns the base's CSR, or an empty one if the type is newer than the base.
  absl::StatusOr<const Csr*> BaseIndex(
      uint32_t edge_type, Direction direction,
      std::optional<Cancelled> cancelled = {}) const;

  std::shared_ptr<const StaticGraph> base_;
  std::shared_ptr<DerivedIndexes> derived_ = std::make_shared<DerivedIndexes>();
  Schema schema_;
  uint64_t epoch_;
  std::shared_ptr<const Cursors> cursors_;
  ChangeJournal journal_;
  std::vector<NodeDirectory> nodes_;  // Indexed by node type.
  std::vector<LiveEdges> edges_;      // Indexed by edge type.

  // The remaining members are used only by a live graph.
  //
  // The directions for which deltas are kept.
  Indexes indexes_ = Indexes::kBoth;
  // Holds the deltas of in-edges, and the deleted nodes. Null in a static
  // graph.
  std::shared_ptr<Arena> arena_;
  // Holds the deltas of out-edges. It is another arena if both directions are
  // kept, so that two threads can write them at once.
  std::shared_ptr<Arena> out_arena_;
  std::map<TypeId, std::vector<LiveColumn>> columns_;  // In the schema's order.
  uint64_t changed_bytes_ = 0;  // The memory that the changes take.
  bool changed_ = false;
};

// A handle that keeps the writer from reusing a snapshot's memory.
using PinnedSnapshot = EpochClock<Snapshot>::Pinned;

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
