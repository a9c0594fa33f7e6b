#include "engine/import/tables/table_rows.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

ColumnNames WantedColumns(const TableSpec& spec,
                          std::span<const KeyColumns> keys,
                          const ColumnNames& relation) {
  ColumnNames wanted = relation;
  for (const KeyColumns& key : keys) wanted.append_range(key.columns);
  for (const AttributeSpec& attribute : spec.attributes) {
    wanted.append_range(attribute.columns);
  }
  return wanted;
}

// Unlike ==, this takes NaN for equal to itself.
bool IsSame(std::optional<double> a, std::optional<double> b) {
  return a == b || (std::isnan(a.value_or(0)) && std::isnan(b.value_or(0)));
}

// Whether the cell is one of the texts that stand for no value.
bool IsOneOf(const Cell& cell, std::span<const std::string> nulls) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return std::ranges::contains(nulls, absl::StripAsciiWhitespace(*text));
  }
  return std::ranges::contains(nulls, ToText(cell));
}

}  // namespace

// Where one table has the keys and the attributes, and what reading it left
// out.
struct TableRows::Layout {
  const TableSpec& spec;
  const TypedTable& table;
  std::span<const KeyColumns> keys;
  std::vector<std::vector<size_t>> key_positions = {};
  std::vector<size_t> relation = {};
  std::vector<AttributeSource> attributes = {};  // One for each of `columns_`.

  std::vector<LeftOut> null_keys = {};
  std::vector<LeftOut> unknown_ids = {};
};

class TableRows::BlockReader {
 public:
  BlockReader(TableRows& all, Layout& layout, const ScannedBlock& scanned)
      : all_(all),
        layout_(layout),
        scanned_(scanned),
        null_keys_(layout.keys.size()),
        unknown_ids_(layout.keys.size()) {
    for (size_t i = 0; i < layout.keys.size(); ++i) {
      keys_.emplace_back(layout.keys[i], layout.key_positions[i], scanned,
                         all.builder_);
    }
    for (const AttributeSource& source : layout.attributes) {
      attributes_.emplace_back(source, scanned);
    }
  }

  absl::Status Read() && {
    AG_RETURN_IF_ERROR(
        scanned_.block.ForEachRow([&](Cells cells, uint64_t row) {
          return AddRow(
              layout_.spec.nulls.empty() ? cells : WithoutNulls(cells), row);
        }));
    AG_ASSIGN_OR_RETURN(Piece piece, FinishKeys());
    std::vector<AttributePiece> pieces(piece.rows > 0 ? attributes_.size() : 0);
    for (size_t i = 0; i < pieces.size(); ++i) {
      AG_ASSIGN_OR_RETURN(pieces[i],
                          attributes_[i].Finish(rows_, all_.builder_.slabs()));
    }
    const MutexLock lock(all_.mutex_);
    for (size_t i = 0; i < keys_.size(); ++i) {
      layout_.null_keys[i].Add(null_keys_[i]);
      layout_.unknown_ids[i].Add(unknown_ids_[i]);
    }
    for (size_t i = 0; i < pieces.size(); ++i) {
      all_.columns_[i].AddPiece(scanned_.position(), std::move(pieces[i]),
                                attributes_[i].facts());
    }
    all_.rows_ += piece.rows;
    if (piece.rows > 0) all_.pieces_[scanned_.position()] = std::move(piece);
    return absl::OkStatus();
  }

 private:
  Cells WithoutNulls(Cells cells) {
    const TypedTable& table = layout_.table;
    copy_.assign_range(cells);
    for (size_t i = 0; i < table.types.size(); ++i) {
      if (table.uses[i] != ColumnUse::kNone &&
          table.types[i].nesting == ColumnType::Nesting::kNone &&
          IsOneOf(copy_[i], layout_.spec.nulls)) {
        copy_[i] = Cell();
      }
    }
    return copy_;
  }

  absl::Status AddRow(Cells cells, uint64_t row) {
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (keys_[i].IsNull(cells)) [[unlikely]] {
        return SkipRow(cells, row, i);
      }
    }
    for (KeyReader& key : keys_) AG_RETURN_IF_ERROR(key.Add(cells, row));
    for (AttributeBlock& attribute : attributes_) {
      AG_RETURN_IF_ERROR(attribute.AddRow(cells));
    }
    rows_.push_back(row);
    if (layout_.relation.empty()) return absl::OkStatus();
    const Cell& relation = cells[layout_.relation[0]];
    if (IsMissing(relation)) return Invalid("the relation is missing");
    relations_.Add(ToText(relation));
    return CheckName(relations_[rows_.size() - 1]);
  }

  // Handles a row that lacks key number `key`.
  absl::Status SkipRow(Cells cells, uint64_t row, size_t key) {
    // Spreadsheets save rows of nothing but separators.
    if (layout_.table.types[0].kind == ColumnType::Kind::kUnparsed &&
        std::ranges::all_of(cells, IsMissing)) {
      return absl::OkStatus();
    }
    if (all_.kind_ == Kind::kNode) return Invalid("the id is missing");
    if (null_keys_[key].rows++ == 0) {
      null_keys_[key].first = {
          absl::StrCat(scanned_.table.Place(row), ": ", layout_.keys[key].key,
                       " is missing"),
          {scanned_.index, row}};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Piece> FinishKeys() {
    Slabs& slabs = all_.builder_.slabs();
    Piece piece = {rows_.size()};
    for (size_t i = 0; i < keys_.size(); ++i) {
      AG_ASSIGN_OR_RETURN(piece.nodes.emplace_back(),
                          std::move(keys_[i]).Finish(rows_, unknown_ids_[i]));
      piece.has_unknown |= unknown_ids_[i].rows > 0;
    }
    if (all_.kind_ == Kind::kNode && !keys_.empty()) {
      AG_ASSIGN_OR_RETURN(piece.row_numbers, slabs.Store(rows_));
    }
    AG_ASSIGN_OR_RETURN(const std::vector<uint32_t> relations,
                        all_.relations_.Intern(relations_));
    if (relations.empty()) return piece;
    if (std::ranges::max(relations) >= kMaxTypes) {
      return OverLimit(scanned_.table.name, ": a graph has at most ", kMaxTypes,
                       " relations");
    }
    AG_ASSIGN_OR_RETURN(piece.relations, slabs.Store(relations));
    return piece;
  }

  TableRows& all_;
  Layout& layout_;
  const ScannedBlock& scanned_;
  std::vector<KeyReader> keys_;
  std::vector<AttributeBlock> attributes_;
  Texts relations_;
  std::vector<uint64_t> rows_;  // The number of each row that was added.
  std::vector<LeftOut> null_keys_;
  std::vector<LeftOut> unknown_ids_;
  std::vector<Cell> copy_;
};

TableRows::TableRows(Kind kind, const TableSpec& first, GraphBuilder& builder)
    : kind_(kind), builder_(builder) {
  for (const AttributeSpec& spec : first.attributes) {
    columns_.emplace_back(spec);
  }
}

absl::StatusOr<TableRows::Layout> TableRows::LayOut(
    const TableSpec& spec, std::span<const KeyColumns> keys,
    const ColumnNames& relation, TypedTable& table) {
  Layout layout = {spec, table, keys};
  layout.null_keys.resize(keys.size());
  layout.unknown_ids.resize(keys.size());
  for (const KeyColumns& key : keys) {
    AG_ASSIGN_OR_RETURN(std::vector<size_t> positions,
                        UseColumns(table, key.columns, ColumnUse::kKey,
                                   absl::StrCat(spec.place, ": ", key.key)));
    if (positions.size() > 1 ||
        (table.types[positions[0]].kind == ColumnType::Kind::kText &&
         !key.nodes.ids)) {
      builder_.numbering(key.type).ExpectText();
    }
    layout.key_positions.push_back(std::move(positions));
  }
  AG_ASSIGN_OR_RETURN(layout.relation,
                      UseColumns(table, relation, ColumnUse::kKey, spec.place));
  for (AttributeColumn& column : columns_) {
    const AttributeSpec& first = column.spec();
    const auto attribute =
        std::ranges::find(spec.attributes, first.name, &AttributeSpec::name);
    if (attribute == spec.attributes.end() || attribute->kind != first.kind ||
        attribute->dtype != first.dtype ||
        !IsSame(attribute->missing, first.missing)) {
      break;
    }
    AG_ASSIGN_OR_RETURN(std::vector<size_t> positions,
                        UseColumns(table, attribute->columns, ColumnUse::kValue,
                                   attribute->place));
    AG_ASSIGN_OR_RETURN(
        AttributeSource source,
        AttributeSource::Of(*attribute, table, std::move(positions)));
    source.decimal = spec.decimal;
    source.time_digits = builder_.options().time_digits;
    AG_RETURN_IF_ERROR(column.AddSource(source, table.info));
    layout.attributes.push_back(std::move(source));
  }
  if (layout.attributes.size() != columns_.size() ||
      spec.attributes.size() != columns_.size()) {
    return Invalid(spec.place,
                   ": the tables of one edge type must have the same "
                   "attributes, with the same dtype and missing");
  }
  return layout;
}

absl::Status TableRows::Read(const TableSpec& spec,
                             std::span<const KeyColumns> keys,
                             const ColumnNames& relation, Sources& sources) {
  const ColumnNames wanted = WantedColumns(spec, keys, relation);
  AG_ASSIGN_OR_RETURN(const std::vector<TableSource> parts,
                      Sources::PartsOf(spec));
  const uint64_t rows_before = rows_;
  std::vector<LeftOut> left_out(2 * keys.size());
  // Tables are opened one at a time, since a database may run only one query.
  for (const TableSource& part : parts) {
    AG_ASSIGN_OR_RETURN(const auto table, sources.Open(part, spec, wanted));
    // Spark writes a file of no bytes for a part without rows.
    if (table->types.empty() && parts.size() > 1) continue;
    AG_ASSIGN_OR_RETURN(Layout layout, LayOut(spec, keys, relation, *table));
    builder_.AddNotesOf(table->info);
    builder_.job().Begin(
        kind_ == Kind::kNode ? "reading nodes" : "reading edges",
        table->info.size);
    AG_RETURN_IF_ERROR(ScanTables(
        1, [&](size_t) { return std::shared_ptr<Table>(table); },
        [&](const ScannedBlock& scanned) {
          const ScannedBlock placed = {tables_.size(), scanned.table,
                                       scanned.block};
          return BlockReader(*this, layout, placed).Read();
        },
        builder_.job()));
    tables_.push_back({.name = table->info.name,
                       .unit = table->info.unit,
                       .parts = table->info.parts});
    for (size_t i = 0; i < keys.size(); ++i) {
      left_out[2 * i].Add(layout.null_keys[i]);
      left_out[2 * i + 1].Add(layout.unknown_ids[i]);
    }
  }
  bool any_left_out = false;
  for (const auto& [rows, first] : left_out) {
    if (!first.value) continue;
    any_left_out = true;
    builder_.Note(absl::StrCat(
        *first.value, "; such rows (", rows, " in all) give no edge",
        spec.relation.empty() ? "" : " of " + Quote(spec.relation)));
  }
  if (rows_ == rows_before && !any_left_out && !tables_.empty()) {
    builder_.Note(tables_.back().name + ": there are no rows");
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
