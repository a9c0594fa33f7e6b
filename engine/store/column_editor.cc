#include "engine/store/column_editor.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "engine/base/status.h"
#include "engine/base/text.h"
#include "engine/memory/ragged.h"
#include "engine/store/flatten.h"

namespace aethergraph {
namespace {

uint64_t NewVersion() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

// RDMA reads rows of one size, so a ragged table is never resident.
absl::StatusOr<std::unique_ptr<FeatureTable>> NewTable(
    const AttributeInfo& attribute, const Array& rows, Shard shard,
    bool resident) {
  if (IsRagged(attribute.dtype)) return FeatureTable::Ragged(rows);
  if (!resident) return FeatureTable::Create(rows, attribute.row_bytes());
  return FeatureTable::Resident(rows, attribute.row_bytes(), shard.index,
                                shard.stride());
}

}  // namespace

using Subject = ChangeJournal::Subject;

size_t ColumnEditor::PositionOf(const std::string& name) const {
  return std::ranges::find(columns_, name, &LiveColumn::name) -
         columns_.begin();
}

bool ColumnEditor::IsResident(const std::string& name) const {
  return type_.kind == Kind::kNode && residents_ && residents_(name);
}

absl::StatusOr<Snapshot::LiveColumn> ColumnEditor::NewColumn(
    size_t position, std::shared_ptr<const Array> base) const {
  const AttributeInfo& attribute = info().attributes[position];
  const Array rows = base != nullptr ? *base : Array();
  AG_ASSIGN_OR_RETURN(std::shared_ptr<FeatureTable> table,
                      At("attribute " + Quote(attribute.name),
                         NewTable(attribute, rows, ShardAt(position),
                                  IsResident(attribute.name))));
  return LiveColumn{.name = attribute.name,
                    .base = std::move(base),
                    .table = std::move(table),
                    .version = NewVersion()};
}

absl::Status ColumnEditor::SetColumn(size_t position, Array rows) {
  AG_ASSIGN_OR_RETURN(
      LiveColumn column,
      NewColumn(position, std::make_shared<const Array>(std::move(rows))));
  Retire(position);
  columns_[position] = std::move(column);
  return absl::OkStatus();
}

absl::Status ColumnEditor::OpenBase() {
  for (size_t i = 0; i < info().attributes.size(); ++i) {
    AG_ASSIGN_OR_RETURN(
        columns_.emplace_back(),
        NewColumn(i, {state_.base_, &state_.base_->column(type_, i)}));
  }
  return absl::OkStatus();
}

absl::Status ColumnEditor::AddMissing() {
  for (size_t i = columns_.size(); i < info().attributes.size(); ++i) {
    AG_ASSIGN_OR_RETURN(columns_.emplace_back(), NewColumn(i, nullptr));
  }
  return absl::OkStatus();
}

absl::Status ColumnEditor::Append(const NamedArray& rows, uint64_t first) {
  FeatureTable& table = *columns_[PositionOf(rows.name)].table;
  for (size_t i = 0; i < rows.values.rows(); ++i) {
    AG_ASSIGN_OR_RETURN(const RowSpan bytes, RowAt(rows.values, i));
    AG_RETURN_IF_ERROR(table.Write(first + i, bytes, state_.epoch_));
  }
  return absl::OkStatus();
}

absl::Status ColumnEditor::Update(const NamedArray& rows,
                                  std::span<const int64_t> ids) {
  const size_t position = PositionOf(rows.name);
  LiveColumn& column = columns_[position];
  const Shard shard = ShardAt(position);
  const PublicEdgeIds public_ids = type_.kind == Kind::kEdge
                                       ? state_.public_ids(type_.index)
                                       : PublicEdgeIds();
  const uint64_t base_rows = column.base != nullptr ? column.base->rows() : 0;
  column.version = NewVersion();
  for (size_t given = 0; const int64_t id : ids) {
    if (!shard.Owns(id)) {
      state_.journal_.Add(id);
      continue;
    }
    const size_t i = given++;
    const std::optional<uint64_t> row = public_ids.RowOf(shard.RowOf(id));
    if (!row) continue;  // The edge has been deleted.
    if (*row < base_rows) column.overwritten.Add(*row, *column.base);
    AG_ASSIGN_OR_RETURN(const RowSpan bytes, RowAt(rows.values, i));
    AG_RETURN_IF_ERROR(column.table->Write(*row, bytes, state_.epoch_));
    state_.journal_.Add(id);
  }
  state_.journal_.EndEntry(state_.epoch_, type_, Subject::kIds,
                           ChangeJournal::Mark(rows.name));
  return absl::OkStatus();
}

absl::Status ColumnEditor::Erase(std::span<const uint64_t> nodes) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    AG_RETURN_IF_ERROR(Erase(i, nodes));
  }
  return absl::OkStatus();
}

absl::Status ColumnEditor::Erase(size_t position,
                                 std::span<const uint64_t> nodes) {
  LiveColumn& column = columns_[position];
  const std::vector<std::byte> zeros(info().attributes[position].row_bytes());
  const Shard shard = ShardAt(position);
  for (const uint64_t node : nodes) {
    if (!shard.Owns(node)) continue;
    column.erased = true;
    AG_RETURN_IF_ERROR(
        column.table->Write(shard.RowOf(node), zeros, state_.epoch_));
  }
  return absl::OkStatus();
}

void ColumnEditor::Retire(size_t position) {
  FeatureTable* const table = columns_[position].table.get();
  if (table != nullptr && table->resident()) table->Retire();
}

void ColumnEditor::NoteAllChanged(const std::string& name) {
  state_.journal_.Add(0);
  state_.journal_.EndEntry(state_.epoch_, type_, Subject::kFrom,
                           ChangeJournal::Mark(name));
}

void ColumnEditor::ForgetIndexesOf(size_t first, size_t last) {
  for (size_t i = first; i <= last && i < columns_.size(); ++i) {
    if (columns_[i].base != nullptr && columns_[i].base->shape.size() == 1) {
      state_.derived_ = std::make_shared<DerivedIndexes>();
      return;
    }
  }
}

absl::Status ColumnEditor::Drop(const std::string& name) {
  const size_t position = PositionOf(name);
  ForgetIndexesOf(position, columns_.size());  // The later ones move.
  Retire(position);
  columns_.erase(columns_.begin() + static_cast<ptrdiff_t>(position));
  NoteAllChanged(name);
  return absl::OkStatus();
}

absl::Status ColumnEditor::Rename(const std::string& name,
                                  const std::string& new_name) {
  const size_t position = PositionOf(name);
  columns_[position].name = new_name;
  NoteAllChanged(name);
  NoteAllChanged(new_name);
  if (IsRagged(info().attributes[position].dtype) ||
      (!IsResident(name) && !IsResident(new_name))) {
    return absl::OkStatus();
  }
  // Remote readers know a resident table by its name, so it cannot be kept.
  AG_ASSIGN_OR_RETURN(Array rows, CurrentRows(state_, {type_, position}));
  ForgetIndexesOf(position, position);
  return SetColumn(position, std::move(rows));
}

absl::Status ColumnEditor::Replace(const NamedArray& rows) {
  const size_t position = PositionOf(rows.name);
  ForgetIndexesOf(position, position);
  columns_.resize(info().attributes.size());
  Array values = rows.values;
  if (type_.kind == Kind::kEdge) {
    AG_ASSIGN_OR_RETURN(values,
                        state_.public_ids(type_.index).KeptRowsOf(values));
  }
  AG_RETURN_IF_ERROR(SetColumn(position, values));
  NoteAllChanged(rows.name);
  std::vector<uint64_t> deleted;
  const Shard shard = ShardAt(position);
  for (uint64_t row = 0; info().deleted > 0 && row < values.rows(); ++row) {
    const uint64_t node = shard.IdOf(row);
    if (state_.nodes(type_.index).IsDeleted(node)) deleted.push_back(node);
  }
  return Erase(position, deleted);
}

}  // namespace aethergraph
