#include "engine/store/pending_rows.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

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

absl::Status PendingRows::Read(TypeId type, const std::string& name,
                               std::span<const uint64_t> ids,
                               std::span<std::byte> out) {
  if (out.empty()) return absl::OkStatus();
  const Column& column = ColumnOf(type, name);
  const size_t row_bytes = out.size() / ids.size();
  std::ranges::fill(out, std::byte{0});
  // The snapshot's rows are fetched together, since they may be on disk.
  std::vector<uint64_t> rows;
  std::vector<std::byte*> places;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t id = ids[i];
    std::byte* const place = &out[i * row_bytes];
    if (const auto updated = column.updated.find(id);
        updated != column.updated.end()) {
      std::copy_n(updated->second, row_bytes, place);
    } else if (id < column.replacement.rows()) {
      std::copy_n(column.replacement.data.data() + id * row_bytes, row_bytes,
                  place);
    } else if (column.in_snapshot &&
               id < snapshot_.schema().PublicIdBound(type)) {
      const std::optional<uint64_t> row =
          type.kind == Kind::kNode ? id
                                   : snapshot_.public_ids(type.index).RowOf(id);
      if (!row) continue;
      rows.push_back(*row);
      places.push_back(place);
    }
  }
  if (!column.in_snapshot || rows.empty()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const Buffer fetched, Allocate(rows.size() * row_bytes));
  AG_RETURN_IF_ERROR(snapshot_.Fetch<uint64_t>(type, *column.in_snapshot, rows,
                                               fetched.bytes()));
  for (size_t i = 0; i < places.size(); ++i) {
    std::copy_n(fetched.data() + i * row_bytes, row_bytes, places[i]);
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
