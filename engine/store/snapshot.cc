#include "engine/store/snapshot.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {

std::string LostAttributeCursor(TypeId type, std::string_view attribute) {
  return absl::StrCat("lost/", NameOf(type.kind), type.index, "/",
                      absl::Hex(ChangeJournal::Mark(attribute)));
}

Snapshot::Snapshot(StaticGraph base, uint64_t epoch, Cursors cursors)
    : base_(std::make_shared<const StaticGraph>(std::move(base))),
      schema_(base_->schema()),
      epoch_(epoch),
      cursors_(std::make_shared<const Cursors>(std::move(cursors))),
      journal_(epoch) {
  nodes_.reserve(schema_.node_types.size());
  for (uint32_t type = 0; type < schema_.node_types.size(); ++type) {
    nodes_.emplace_back(*base_, type);
  }
  edges_.reserve(schema_.edge_types.size());
  for (const EdgeTypeInfo& info : schema_.edge_types) {
    edges_.push_back({.kind = EntryKindOf(info)});
  }
}

absl::StatusOr<std::optional<EdgeEnds>> Snapshot::FindEdge(uint32_t edge_type,
                                                           uint64_t id) const {
  // Both directions have the same ids, unless the base was symmetric.
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    if (!HasIndex(edge_type, direction)) continue;
    auto ends = FindEdgeIn(edge_type, direction, id);
    if (!ends.ok() || ends->has_value()) return ends;
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<EdgeEnds>> Snapshot::FindEdgeIn(
    uint32_t edge_type, Direction direction, uint64_t id) const {
  const IdSet& deleted = DeltaOf(edge_type, direction).deleted_ids;
  if (!deleted.empty() && deleted.Contains(*ArenaOf(direction), id)) {
    return std::nullopt;
  }
  AG_ASSIGN_OR_RETURN(const Csr* base, BaseIndex(edge_type, direction));
  if (id >= base->id_space.bound) return edges_[edge_type].ends[id];
  AG_ASSIGN_OR_RETURN(const std::optional<uint64_t> position,
                      base_->topology(edge_type).PositionOf(direction, id));
  if (!position) return std::nullopt;
  const NodeId row = base->RowAt(*position);
  const NodeId neighbor = base->neighbors.As<NodeId>()[*position];
  if (neighbor >= base->num_columns) return base->BadEntry(*position);
  return EdgeEnds::Of(direction, row, neighbor);
}

absl::StatusOr<bool> Snapshot::HasEdge(uint32_t edge_type, uint64_t id) const {
  const std::vector<EdgeTypeInfo>& stored = base_->schema().edge_types;
  const bool base_uses_every_id =
      edge_type >= stored.size() ||
      stored[edge_type].ids == EdgeIdSpace{stored[edge_type].count};
  const auto is_deleted = [&](Direction direction) {
    const IdSet& deleted = DeltaOf(edge_type, direction).deleted_ids;
    return !deleted.empty() && deleted.Contains(*ArenaOf(direction), id);
  };
  if (base_uses_every_id && !is_deleted(Direction::kIn) &&
      !is_deleted(Direction::kOut)) {
    return true;
  }
  AG_ASSIGN_OR_RETURN(const std::optional<EdgeEnds> ends,
                      FindEdge(edge_type, id));
  return ends.has_value();
}

std::shared_ptr<const FeatureTable> Snapshot::ResidentTable(
    ColumnId column) const {
  if (arena_ == nullptr) return nullptr;
  const auto& table = columns_.at(column.type)[column.attribute].table;
  return table->resident() ? table : nullptr;
}

bool Snapshot::EdgesChanged(uint32_t edge_type) const {
  return !DeltaOf(edge_type, Direction::kIn).empty() ||
         !DeltaOf(edge_type, Direction::kOut).empty();
}

bool Snapshot::HasIndex(uint32_t edge_type, Direction direction) const {
  return arena_ != nullptr
             ? Includes(indexes_, direction)
             : base_->topology(edge_type).IndexIfBuilt(direction) != nullptr;
}

absl::StatusOr<const Csr*> Snapshot::BaseIndex(
    uint32_t edge_type, Direction direction,
    std::optional<Cancelled> cancelled) const {
  if (edge_type >= base_->schema().edge_types.size()) return &EmptyCsr();
  return base_->topology(edge_type).Index(direction, cancelled);
}

absl::StatusOr<Adjacency> Snapshot::Edges(
    uint32_t edge_type, Direction direction,
    std::optional<Cancelled> cancelled) const {
  if (!Includes(indexes_, direction) && EdgesChanged(edge_type) &&
      !edges_[edge_type].carried) {
    return absl::FailedPreconditionError(
        absl::StrCat("this live graph keeps no index of ",
                     direction == Direction::kIn ? "in" : "out",
                     "-edges: open it with index=\"both\""));
  }
  return EdgesEvenIfDerived(edge_type, direction, cancelled);
}

absl::StatusOr<Adjacency> Snapshot::EdgesEvenIfDerived(
    uint32_t edge_type, Direction direction,
    std::optional<Cancelled> cancelled) const {
  const LiveEdges& live = edges_[edge_type];
  AG_ASSIGN_OR_RETURN(const Csr* base,
                      BaseIndex(edge_type, direction, cancelled));
  if (Includes(indexes_, direction) || live.reversed == nullptr) {
    return Adjacency(*base, DeltaOf(edge_type, direction), live.kind,
                     ArenaOf(direction));
  }
  // The build reads memory that only this snapshot's pin keeps, so it runs on
  // this thread.
  const auto reverse = [&](Job& job) -> absl::StatusOr<ReversedDelta> {
    const Direction other = Opposite(direction);
    AG_ASSIGN_OR_RETURN(const Adjacency changed, Edges(edge_type, other));
    const uint32_t rows = schema_.edge_types[edge_type].row_type(other);
    return ReversedDelta::Of(changed, schema_.node_types[rows].count, *base,
                             BaseTimes(edge_type), job);
  };
  AG_ASSIGN_OR_RETURN(const ReversedDelta* reversed,
                      live.reversed->GetOnThisThread(reverse, [&] {
                        return cancelled && (*cancelled)();
                      }));
  return Adjacency(*base, reversed->delta, live.kind, reversed->arena.get());
}

std::span<const int64_t> Snapshot::BaseTimes(uint32_t edge_type) const {
  const std::optional<size_t> time =
      schema_.edge_types[edge_type].Find(kTimeAttribute);
  if (!time || edges_[edge_type].kind != EntryKind::kTimed) return {};
  const auto& base = columns_.at({Kind::kEdge, edge_type})[*time].base;
  return base != nullptr ? base->As<int64_t>() : std::span<int64_t>();
}

template <class Id>
absl::Status Snapshot::Fetch(TypeId type, size_t attribute,
                             std::span<const Id> ids,
                             std::span<std::byte> out) const {
  const FeatureTable* table =
      arena_ == nullptr ? nullptr : columns_.at(type)[attribute].table.get();
  const Array& base =
      table == nullptr ? base_->column(type, attribute) : table->base();
  if (base.reader == nullptr) {
    Gather(type, attribute, ids, out);
    return absl::OkStatus();
  }
  // Avoid a std::vector here: malloc would retain that much memory for every
  // thread that has ever fetched rows.
  AG_ASSIGN_OR_RETURN(const Buffer list,
                      AllocateFor<RowReader::Request>(ids.size()));
  const std::span requests = list.As<RowReader::Request>();
  size_t count = 0;
  for (size_t i = 0, row_bytes = base.row_bytes(); i < ids.size(); ++i) {
    std::byte* const row = &out[i * row_bytes];
    if (table == nullptr || !table->ReadUnlessBase(ids[i], epoch_, row)) {
      requests[count++] = {ids[i], row};
    }
  }
  return base.reader->Read(requests.first(count));
}

template absl::Status Snapshot::Fetch(TypeId, size_t, std::span<const uint32_t>,
                                      std::span<std::byte>) const;
template absl::Status Snapshot::Fetch(TypeId, size_t, std::span<const uint64_t>,
                                      std::span<std::byte>) const;

OverwrittenRows Snapshot::Overwritten(ColumnId column) const {
  if (arena_ == nullptr) return {};
  return columns_.at(column.type)[column.attribute].overwritten;
}

const Array* Snapshot::BaseColumn(ColumnId column) const {
  const auto [type, attribute] = column;
  if (arena_ == nullptr) return &base_->column(type, attribute);
  const LiveColumn& live = columns_.at(type)[attribute];
  if (live.base == nullptr || live.base->rows() == 0) return nullptr;
  const Schema& stored = base_->schema();
  if (!stored.Check(type).ok()) return live.base.get();
  // A replacement may have too few rows, and the base may have edges without
  // ids.
  const bool covers_base =
      live.base->rows() >=
          schema_.ShardOf(column).RowsFor(stored.IdBound(type)) &&
      (type.kind == Kind::kNode || !stored.edge_types[type.index].ids.partial);
  return covers_base ? live.base.get() : nullptr;
}

const PublicEdgeIds& Snapshot::public_ids(uint32_t edge_type) const {
  static const absl::NoDestructor<PublicEdgeIds> identity;
  if (edge_type >= base_->schema().edge_types.size()) return *identity;
  return base_->topology(edge_type).public_ids();
}

}  // namespace aethergraph
