#include "engine/store/pending_rows.h"

#include <algorithm>
#include <variant>

#include "absl/functional/overload.h"

namespace aethergraph {

bool PendingRows::Concerns(const Operation& operation) {
  return std::holds_alternative<UpdateFeatures>(operation) ||
         std::holds_alternative<DropAttribute>(operation) ||
         std::holds_alternative<RenameAttribute>(operation) ||
         std::holds_alternative<ReplaceAttribute>(operation);
}

PendingRows::Column& PendingRows::ColumnOf(TypeId type,
                                           const std::string& name) {
  const auto [entry, is_new] = columns_.try_emplace({type, name});
  if (is_new && snapshot_.schema().Check(type).ok()) {
    entry->second.in_snapshot = snapshot_.schema()[type].Find(name);
  }
  return entry->second;
}

void PendingRows::Note(const Operation& operation) {
  std::visit(absl::Overload{
                 [&](const UpdateFeatures& update) {
                   Column& column = ColumnOf(update.type, update.rows.name);
                   const std::byte* row =
                       kept_.emplace_back(update.rows.values.data).data();
                   for (const uint64_t id : update.ids.As<uint64_t>()) {
                     column.updated[id] = row;
                     row += update.rows.values.row_bytes();
                   }
                 },
                 [&](const DropAttribute& drop) {
                   ColumnOf(drop.type, drop.name) = {};
                 },
                 [&](const RenameAttribute& rename) {
                   ColumnOf(rename.type, rename.new_name) =
                       std::exchange(ColumnOf(rename.type, rename.name), {});
                 },
                 [&](const ReplaceAttribute& replace) {
                   ColumnOf(replace.type, replace.rows.name) = {
                       .replacement = replace.rows.values};
                 },
                 [](const auto&) {},
             },
             operation);
}

void PendingRows::Clear() {
  columns_.clear();
  kept_.clear();
}

void PendingRows::Read(TypeId type, const std::string& name, uint64_t id,
                       std::span<std::byte> out) {
  const Column& column = ColumnOf(type, name);
  const auto updated = column.updated.find(id);
  if (updated != column.updated.end()) {
    std::copy_n(updated->second, out.size(), out.begin());
    return;
  }
  if (id < column.replacement.rows()) {
    std::copy_n(column.replacement.data.data() + id * out.size(), out.size(),
                out.begin());
    return;
  }
  std::ranges::fill(out, std::byte{0});
  if (!column.in_snapshot || id >= snapshot_.schema().PublicIdBound(type)) {
    return;
  }
  const std::optional<uint64_t> row =
      type.kind == Kind::kNode ? id
                               : snapshot_.public_ids(type.index).RowOf(id);
  if (!row) return;
  snapshot_.Gather<uint64_t>(type, *column.in_snapshot, {&*row, 1}, out);
}

}  // namespace aethergraph
