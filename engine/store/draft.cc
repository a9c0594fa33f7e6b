#include "engine/store/draft.h"

#include <algorithm>
#include <new>
#include <utility>
#include <variant>

#include "engine/base/status.h"
#include "engine/store/edge_editor.h"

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
  state.out_arena_ = state.indexes_ == Indexes::kBoth
                         ? std::make_shared<Arena>()
                         : state.arena_;
  for (uint32_t type = 0; type < state.edges_.size(); ++type) {
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (Includes(state.indexes_, direction)) {
        AG_RETURN_IF_ERROR(state.BaseIndex(type, direction).status());
      }
    }
  }
  for (const TypeId type : state.schema_.types()) {
    AG_RETURN_IF_ERROR(draft.Columns(type).OpenBase());
  }
  return draft;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::StatusOr<WriteResult> Draft::Apply(const WriteBatch& batch) try {
  WriteResult result = {.epoch = ++state_.epoch_};
  state_.changed_ = true;
  for (const Operation& operation : batch.operations) {
    AG_RETURN_IF_ERROR(ApplyAlone(operation));
    for (const Operation& mirror : MirrorsOf(operation, state_.schema_)) {
      AG_RETURN_IF_ERROR(ApplyAlone(mirror));
    }
    if (const auto* add = std::get_if<AddNodes>(&operation)) {
      result.first_nodes.push_back(
          state_.schema_.node_types[add->node_type].count - add->count);
    }
  }
  for (const CursorMove& cursor : batch.cursors) MoveCursor(cursor);
  return result;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Draft::ApplyAlone(const Operation& operation) {
  AG_RETURN_IF_ERROR(AdmitAlone(operation, state_.schema_));
  return std::visit([&](const auto& typed) { return Finish(typed); },
                    operation);
}

absl::Status Draft::Finish(const InsertEdges& insert) {
  EdgeTypeInfo& info = state_.schema_.edge_types[insert.edge_type];
  const uint64_t count = insert.src.rows();
  info.count -= count;  // Admit also counted the pairs that will be skipped.
  // Edges get ids only if their type has attributes.
  const uint64_t first_id =
      info.attributes.empty() ? kNoEdgeId : info.ids.bound - count;
  std::span<const int64_t> times;
  for (const NamedArray& rows : insert.attributes) {
    if (rows.name == kTimeAttribute && info.timed()) {
      times = rows.values.As<int64_t>();
    }
    AG_RETURN_IF_ERROR(
        Columns({Kind::kEdge, insert.edge_type}).Append(rows, first_id));
  }
  return EdgeEditor(state_, insert.edge_type)
      .Insert(insert.src.As<int64_t>(), insert.dst.As<int64_t>(), first_id,
              times);
}

absl::Status Draft::Finish(const DeleteEdges& erase) {
  return EdgeEditor(state_, erase.edge_type)
      .DeletePairs(erase.src.As<int64_t>(), erase.dst.As<int64_t>());
}

absl::Status Draft::Finish(const DeleteEdgesById& erase) {
  return EdgeEditor(state_, erase.edge_type)
      .DeleteById(erase.ids.As<int64_t>());
}

absl::Status Draft::Finish(const DeleteEdgesBefore& erase) {
  return EdgeEditor(state_, erase.edge_type).DeleteBefore(erase.time);
}

absl::Status Draft::Finish(const AddNodes& add) {
  if (add.count == 0) return absl::OkStatus();
  const TypeId type = {Kind::kNode, add.node_type};
  state_.journal_.Add(state_.schema_[type].count - add.count);
  state_.journal_.EndEntry(state_.epoch_, type, ChangeJournal::Subject::kFrom);
  return absl::OkStatus();
}

absl::Status Draft::Finish(const AddIdMap& add) {
  NodeDirectory& nodes = state_.nodes_[add.node_type];
  if (nodes.has_id_map()) return absl::OkStatus();
  return nodes.AddIdMap(add.kind,
                        state_.schema_.node_types[add.node_type].count);
}

absl::Status Draft::Finish(const AddExternalNodes& add) {
  const uint64_t count = state_.schema_.node_types[add.node_type].count;
  AG_RETURN_IF_ERROR(
      state_.nodes_[add.node_type].AddIds(add.ids, count - add.ids.size()));
  return Finish(AddNodes{add.node_type, add.ids.size()});
}

absl::Status Draft::Finish(const DeleteNodes& erase) {
  const TypeId type = {Kind::kNode, erase.node_type};
  NodeDirectory& directory = state_.nodes_[type.index];
  std::vector<uint64_t> nodes;
  for (const uint64_t node : erase.ids.As<uint64_t>()) {
    if (!directory.IsDeleted(node)) nodes.push_back(node);
  }
  if (nodes.empty()) return absl::OkStatus();
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  for (uint32_t edges = 0; edges < state_.edges_.size(); ++edges) {
    AG_RETURN_IF_ERROR(
        EdgeEditor(state_, edges).DeleteAround(type.index, nodes));
  }
  directory.Delete(*state_.arena_, nodes);
  state_.schema_[type].deleted += nodes.size();
  for (const uint64_t node : nodes) state_.journal_.Add(node);
  state_.journal_.EndEntry(state_.epoch_, type, ChangeJournal::Subject::kIds);
  return Columns(type).Erase(nodes);
}

absl::Status Draft::Finish(const UpdateFeatures& update) {
  return Columns(update.type).Update(update.rows, update.ids.As<int64_t>());
}

absl::Status Draft::Finish(const AddNodeType&) {
  state_.nodes_.emplace_back();
  return absl::OkStatus();
}

absl::Status Draft::Finish(const AddEdgeType&) {
  state_.edges_.emplace_back();
  return absl::OkStatus();
}

absl::Status Draft::AdaptEdges(TypeId type, bool had_attributes) {
  if (type.kind == Kind::kNode ||
      (had_attributes &&
       state_.edges_[type.index].kind ==
           EntryKindOf(state_.schema_.edge_types[type.index]))) {
    return absl::OkStatus();
  }
  return EdgeEditor(state_, type.index).AdaptToAttributes();
}

absl::Status Draft::Finish(const AddAttribute& add) {
  const bool had_attributes = !state_.columns_[add.type].empty();
  AG_RETURN_IF_ERROR(Columns(add.type).AddMissing());
  return AdaptEdges(add.type, had_attributes);
}

absl::Status Draft::Finish(const DropAttribute& drop) {
  MoveCursor({LostAttributeCursor(drop.type, drop.name), state_.epoch_});
  return Columns(drop.type).Drop(drop.name);
}

absl::Status Draft::Finish(const RenameAttribute& rename) {
  MoveCursor({LostAttributeCursor(rename.type, rename.name), state_.epoch_});
  return Columns(rename.type).Rename(rename.name, rename.new_name);
}

absl::Status Draft::Finish(const ReplaceAttribute& replace) {
  const bool had_attributes = !state_.columns_[replace.type].empty();
  AG_RETURN_IF_ERROR(Columns(replace.type).Replace(replace.rows));
  return AdaptEdges(replace.type, had_attributes);
}

void Draft::MoveCursor(const CursorMove& cursor) {
  if (!moved_cursors_) moved_cursors_ = state_.cursors();
  if (cursor.position) {
    (*moved_cursors_)[cursor.name] = *cursor.position;
  } else {
    moved_cursors_->erase(cursor.name);
  }
}

void Draft::Publish(EpochClock<Snapshot>& clock) {
  const size_t out_bytes =
      state_.indexes_ == Indexes::kBoth ? state_.out_arena_->bytes() : 0;
  state_.changed_bytes_ =
      state_.changed_ ? state_.arena_->bytes() + out_bytes : 0;
  for (const NodeDirectory& nodes : state_.nodes_) {
    state_.changed_bytes_ += nodes.added_bytes();
  }
  memory_ = state_.changed_bytes_;
  for (const auto& [type, columns] : state_.columns_) {
    for (const auto& column : columns) {
      state_.changed_bytes_ += column.table->bytes();
      memory_ += column.table->memory();
    }
  }
  if (moved_cursors_) {
    state_.cursors_ =
        std::make_shared<const Cursors>(*std::move(moved_cursors_));
    moved_cursors_.reset();
  }
  clock.Publish(state_.epoch_, std::make_unique<const Snapshot>(state_));
  // A pin from before a checkpoint sees none of this draft's memory.
  Reclaim(clock.Readable([&](const Snapshot& pinned) {
    return pinned.arena_ == state_.arena_;
  }),
          clock.Oldest([](const Snapshot&) { return true; }));
}

void Draft::NoteCarried() {
  for (Snapshot::LiveEdges& edges : state_.edges_) edges.carried = true;
}

void Draft::Inherit(const Draft& earlier) {
  residents_ = earlier.residents_;
  state_.journal_ = earlier.state_.journal_;
  for (const auto& [type, columns] : earlier.state_.columns_) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].table->resident()) continue;
      state_.columns_[type][i].table = columns[i].table;
    }
  }
}

void Draft::Retire() {
  for (const auto& [type, columns] : state_.columns_) {
    for (const auto& column : columns) {
      if (column.table->resident()) column.table->Retire();
    }
  }
}

void Draft::Reclaim(std::span<const uint64_t> readable,
                    uint64_t oldest_of_any_draft) {
  const uint64_t oldest = readable.front();
  state_.arena_->Advance(state_.epoch_, oldest, readable);
  state_.out_arena_->Advance(state_.epoch_, oldest, readable);
  for (const auto& [type, columns] : state_.columns_) {
    for (const auto& column : columns) {
      FeatureTable& table = *column.table;
      table.Reclaim(table.resident() ? oldest_of_any_draft : oldest);
    }
  }
}

}  // namespace aethergraph
