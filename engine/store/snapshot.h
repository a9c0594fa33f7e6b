#ifndef AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
#define AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/features/feature_table.h"
#include "engine/features/gather.h"
#include "engine/formats/manifest.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/derived_index.h"
#include "engine/graph/static_graph.h"
#include "engine/memory/arena.h"
#include "engine/threads/epoch_clock.h"

namespace aethergraph {

// Edges in the order that a request wants, as far as an index has them so.
struct OrderedEdges {
  // Only the stored order is kept up as a graph changes.
  enum class Covers : uint8_t { kAllRows, kUnchangedRows, kNoRows };

  Adjacency edges;
  Covers covers = Covers::kAllRows;
  TimeKeys times = {};
  const uint64_t* weight_sums = nullptr;  // By position; see weights.h.
};

// The edges, counts and attributes of a graph as of one epoch: a base, and the
// changes since. Every read goes through one. Immutable and thread-safe.
//
// The changes live in memory that the writer reuses, so one that has any is
// valid only while it is pinned, or in the hands of the writer.
class Snapshot {
 public:
  // Of a graph with no changes.
  Snapshot(StaticGraph base, uint64_t epoch, Cursors cursors);

  uint64_t epoch() const { return epoch_; }
  const StaticGraph& base() const { return *base_; }
  bool changed() const { return changed_; }  // Since the base.
  const Schema& schema() const { return schema_; }
  const Cursors& cursors() const { return *cursors_; }
  uint64_t bytes() const { return base_->bytes() + changed_bytes_; }

  // Whether Edges has this direction without building anything.
  bool HasIndex(uint32_t edge_type, Direction direction) const;

  // Valid as long as the snapshot. `edge_type` exists.
  absl::StatusOr<Adjacency> Edges(uint32_t edge_type,
                                  Direction direction) const;

  // The same, building an index on first use where the order needs one.
  absl::StatusOr<OrderedEdges> Edges(const EdgeOrder& order) const;

  // Copies the attribute's rows for `ids`, which exist, to `out`.
  template <class Id>
  void Gather(TypeId type, size_t attribute, std::span<const Id> ids,
              std::span<std::byte> out) const {
    if (arena_ == nullptr) {
      return GatherRows(base_->column(type, attribute), ids, out);
    }
    tables_.at(type)[attribute]->Gather(ids, epoch_, out);
  }

  // The same for a reply, through the column's RowReader if it has one.
  template <class Id>
  absl::Status Fetch(TypeId type, size_t attribute, std::span<const Id> ids,
                     std::span<std::byte> out) const;

  // Null unless the attribute is kept so. It is the same table in every later
  // snapshot.
  std::shared_ptr<const FeatureTable> ResidentTable(ColumnId column) const;

  // Every other method speaks of edges by the engine's own ids.
  const PublicEdgeIds& public_ids(uint32_t edge_type) const;

 private:
  friend class Draft;
  friend class TypeFlattener;

  const Delta& DeltaOf(uint32_t edge_type, Direction direction) const {
    return deltas_[edge_type][std::to_underlying(direction)];
  }
  bool Changed(uint32_t edge_type) const;
  absl::StatusOr<const Csr*> BaseIndex(uint32_t edge_type,
                                       Direction direction) const;
  // Null if the column is newer than the base.
  const Array* BaseColumn(ColumnId column) const;
  // Null also if a row of it has changed.
  const Array* IntactBaseColumn(ColumnId column) const;

  std::shared_ptr<const StaticGraph> base_;
  std::shared_ptr<DerivedIndexes> derived_ = std::make_shared<DerivedIndexes>();
  Schema schema_;
  uint64_t epoch_;
  std::shared_ptr<const Cursors> cursors_;
  std::vector<std::array<Delta, 2>> deltas_;  // By edge type and direction.

  // Only of a live graph.
  Indexes indexes_ = Indexes::kBoth;  // The directions that have deltas.
  std::shared_ptr<Arena> arena_;
  std::map<TypeId, std::vector<std::shared_ptr<FeatureTable>>> tables_;
  std::set<ColumnId> overwritten_;  // Those with a changed row of the base.
  uint64_t changed_bytes_ = 0;
  bool changed_ = false;
};

using PinnedSnapshot = EpochClock<Snapshot>::Pinned;

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
