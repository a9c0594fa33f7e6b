#include "engine/store/draft.h"

#include <new>
#include <utility>
#include <variant>

#include "engine/base/status.h"
#include "engine/graph/delta_writer.h"

namespace aethergraph {
namespace {

Indexes IndexesOf(const StaticGraph& graph) {
  if (graph.schema().edge_types.empty()) return Indexes::kBoth;
  if (graph.topology(0).IndexIfBuilt(Direction::kIn) == nullptr) {
    return Indexes::kOut;
  }
  return graph.topology(0).IndexIfBuilt(Direction::kOut) == nullptr
             ? Indexes::kIn
             : Indexes::kBoth;
}

}  // namespace

absl::StatusOr<Draft> Draft::Over(const StoredGraph& stored,
                                  std::optional<Indexes> indexes,
                                  Residents residents) try {
  Draft draft(Snapshot(stored.graph, stored.epoch, stored.cursors));
  draft.residents_ = std::move(residents);
  Snapshot& state = draft.state_;
  state.indexes_ = indexes.value_or(IndexesOf(stored.graph));
  state.arena_ = std::make_shared<Arena>();
  for (uint32_t type = 0; type < state.deltas_.size(); ++type) {
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (Includes(state.indexes_, direction)) {
        AG_RETURN_IF_ERROR(state.BaseIndex(type, direction).status());
      }
    }
  }
  AG_RETURN_IF_ERROR(draft.AddStorage());
  return draft;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::StatusOr<WriteResult> Draft::Apply(const WriteBatch& batch) try {
  WriteResult result = {.epoch = ++state_.epoch_};
  state_.changed_ = true;
  for (const Operation& operation : batch.operations) {
    AG_RETURN_IF_ERROR(Admit(operation, state_.schema_));
    AG_RETURN_IF_ERROR(std::visit(
        [&](const auto& typed) { return Finish(typed, result); }, operation));
  }
  for (const CursorMove& cursor : batch.cursors) MoveCursor(cursor);
  return result;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Draft::Finish(const DeleteEdges& erase, WriteResult&) {
  return ChangeEdges(erase.edge_type, erase.src, erase.dst, -1,
                     [](DeltaWriter& writer, const auto& changes) {
                       return writer.Delete(changes);
                     });
}

absl::Status Draft::Finish(const AddNodes& add, WriteResult& result) {
  result.first_nodes.push_back(state_.schema_.node_types[add.node_type].count -
                               add.count);
  return absl::OkStatus();
}

void Draft::MoveCursor(const CursorMove& cursor) {
  if (!moved_cursors_) moved_cursors_ = state_.cursors();
  if (cursor.position) {
    (*moved_cursors_)[cursor.name] = *cursor.position;
  } else {
    moved_cursors_->erase(cursor.name);
  }
}

absl::Status Draft::Finish(const UpdateFeatures& update, WriteResult&) {
  const PublicEdgeIds ids = update.type.kind == Kind::kEdge
                                ? state_.public_ids(update.type.index)
                                : PublicEdgeIds();
  return WriteRows(update.type, update.rows, [&](size_t i) {
    return ids.RowOf(update.ids.As<int64_t>()[i]);
  });
}

absl::Status Draft::Finish(const InsertEdges& insert, WriteResult&) {
  EdgeTypeInfo& info = state_.schema_.edge_types[insert.edge_type];
  // Edges get ids only if their type has attributes.
  const uint64_t first_id = info.ids.bound - insert.src.rows();
  info.count -= insert.src.rows();  // Admit also counted repeats.
  std::span<const int64_t> times;
  for (const NamedArray& rows : insert.attributes) {
    if (rows.name == kTimeAttribute) times = rows.values.As<int64_t>();
    AG_RETURN_IF_ERROR(
        WriteRows({Kind::kEdge, insert.edge_type}, rows,
                  [&](size_t i) { return std::optional(first_id + i); }));
  }
  return ChangeEdges(insert.edge_type, insert.src, insert.dst, 1,
                     [&](DeltaWriter& writer, const auto& changes) {
                       return writer.Insert(changes, first_id, times);
                     });
}

// `change` returns how many edges it added or, with a negative sign, removed.
absl::Status Draft::ChangeEdges(uint32_t edge_type, const Array& src,
                                const Array& dst, int sign,
                                const auto& change) {
  EdgeTypeInfo& info = state_.schema_.edge_types[edge_type];
  uint64_t count = 0;  // It is the same in both directions.
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    if (!Includes(state_.indexes_, direction)) continue;
    AG_ASSIGN_OR_RETURN(const Csr* base,
                        state_.BaseIndex(edge_type, direction));
    DeltaWriter writer(*base,
                       state_.deltas_[edge_type][std::to_underlying(direction)],
                       EntryKindOf(info), *state_.arena_);
    const bool out = direction == Direction::kOut;
    AG_ASSIGN_OR_RETURN(
        count, change(writer, SortedChanges((out ? src : dst).As<int64_t>(),
                                            (out ? dst : src).As<int64_t>())));
  }
  info.count += sign * count;
  if (info.count == 0) info.ids.partial = false;
  return absl::OkStatus();
}

absl::Status Draft::WriteRows(TypeId type, const NamedArray& rows,
                              const auto& id_of) {
  AG_ASSIGN_OR_RETURN(const size_t attribute,
                      state_.schema_[type].Require(rows.name));
  FeatureTable& table = *state_.tables_[type][attribute];
  const size_t row_bytes = rows.values.row_bytes();
  const Array* const base = state_.BaseColumn({type, attribute});
  bool overwrites = false;
  for (size_t i = 0; i < rows.values.rows(); ++i) {
    const std::optional<uint64_t> id = id_of(i);
    if (!id) continue;  // The edge has been deleted.
    overwrites |= base != nullptr && *id < base->rows();
    AG_RETURN_IF_ERROR(table.Write(
        *id, rows.values.data.bytes().subspan(i * row_bytes, row_bytes),
        state_.epoch_));
  }
  if (overwrites) state_.overwritten_.insert({type, attribute});
  return absl::OkStatus();
}

absl::Status Draft::AddStorage() {
  state_.deltas_.resize(state_.schema_.edge_types.size());
  for (const TypeId type : state_.schema_.types()) {
    const std::vector<AttributeInfo>& attributes =
        state_.schema_[type].attributes;
    auto& tables = state_.tables_[type];
    for (size_t i = tables.size(); i < attributes.size(); ++i) {
      const Array* const base = state_.BaseColumn({type, i});
      const Array column = base != nullptr ? *base : Array();
      const size_t row_bytes = attributes[i].row_bytes();
      const bool resident = type.kind == Kind::kNode && residents_ &&
                            residents_(attributes[i].name);
      AG_ASSIGN_OR_RETURN(
          tables.emplace_back(),
          At("attribute " + Quote(attributes[i].name),
             resident ? FeatureTable::Resident(column, row_bytes)
                      : FeatureTable::Create(column, row_bytes)));
    }
  }
  return absl::OkStatus();
}

void Draft::Publish(EpochClock<Snapshot>& clock) {
  state_.changed_bytes_ = state_.changed_ ? state_.arena_->bytes() : 0;
  for (const auto& [type, tables] : state_.tables_) {
    for (const auto& table : tables) state_.changed_bytes_ += table->bytes();
  }
  if (moved_cursors_) {
    state_.cursors_ =
        std::make_shared<const Cursors>(*std::move(moved_cursors_));
    moved_cursors_.reset();
  }
  clock.Publish(state_.epoch_, std::make_unique<const Snapshot>(state_));
  // A pin from before a checkpoint sees none of this draft's memory.
  Reclaim(clock.Oldest([&](const Snapshot& pinned) {
    return pinned.arena_ == state_.arena_;
  }),
          clock.Oldest([](const Snapshot&) { return true; }));
}

void Draft::Inherit(const Draft& earlier) {
  residents_ = earlier.residents_;
  for (const auto& [type, tables] : earlier.state_.tables_) {
    for (size_t i = 0; i < tables.size(); ++i) {
      if (tables[i]->resident()) state_.tables_[type][i] = tables[i];
    }
  }
}

void Draft::Reclaim(uint64_t oldest, uint64_t oldest_of_any_draft) {
  state_.arena_->Advance(state_.epoch_, oldest);
  for (const auto& [type, tables] : state_.tables_) {
    for (const auto& table : tables) {
      table->Reclaim(table->resident() ? oldest_of_any_draft : oldest);
    }
  }
}

}  // namespace aethergraph
