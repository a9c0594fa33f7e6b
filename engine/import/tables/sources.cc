#include "engine/import/tables/sources.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "engine/base/status.h"
#include "engine/import/formats/arrow_table.h"
#include "engine/import/tables/csv_table.h"
#include "engine/import/text/parts.h"

namespace aethergraph {
namespace {

// The positions of a table's columns, by name.
using Positions = absl::flat_hash_map<std::string_view, std::vector<size_t>>;

// Looks for all the columns in one pass, since there may be thousands.
Positions FindByName(const TypedTable& table, const ColumnNames& columns) {
  Positions found;
  for (const ColumnName& column : columns) found.try_emplace(column.name);
  for (size_t i = 0; i < table.info.names.size(); ++i) {
    const auto wanted = found.find(table.info.names[i]);
    if (wanted != found.end()) wanted->second.push_back(i);
  }
  return found;
}

absl::StatusOr<size_t> PositionOf(const TypedTable& table,
                                  const ColumnName& column,
                                  const Positions& by_name) {
  const std::vector<std::string>& names = table.info.names;
  if (column.position > table.types.size()) {
    return Invalid(" has ", table.types.size(), " columns, and so no column ",
                   column.position);
  }
  if (column.position > 0) return column.position - 1;
  const size_t count = by_name.at(column.name).size();
  if (count == 1) return by_name.at(column.name)[0];
  if (count > 1) {
    return Invalid(" has ", count, " columns called ", Quote(column.name),
                   "; give the position of one, counted from 1");
  }
  return Invalid(" has no column ", Quote(column.name),
                 names.empty() ? "; without a header, give its position"
                               : "; it has " + QuoteSome(names));
}

}  // namespace

absl::StatusOr<std::vector<TableSource>> Sources::PartsOf(
    const TableSpec& spec) {
  std::vector<TableSource> parts;
  for (const TableSource& source : spec.sources) {
    if (std::error_code error;
        source.stream || spec.as_edge_list ||
        !std::filesystem::is_directory(source.file, error) ||
        IsParquet(source.file)) {
      parts.push_back(source);
      continue;
    }
    AG_ASSIGN_OR_RETURN(const Parts listed, ListParts(source.file));
    for (const std::string& name : listed.files) {
      parts.push_back({source.file / name});
    }
  }
  return parts;
}

absl::StatusOr<const Database*> Sources::Connect(const Path& path) {
  std::error_code error;
  const Path key = std::filesystem::absolute(path, error);
  if (!databases_.contains(key)) {
    AG_ASSIGN_OR_RETURN(Database database, Database::Open(path));
    databases_.emplace(key, std::move(database));
  }
  return &databases_.at(key);
}

absl::StatusOr<std::shared_ptr<TypedTable>> Sources::OpenSqlite(
    const Path& path, const TableSpec& spec) {
  AG_ASSIGN_OR_RETURN(const Database* database, Connect(path));
  const std::string& file = database->path();
  if (spec.table.empty()) {
    return database->OpenQuery(
        spec.query, absl::StrCat(file, ", query ", Quote(spec.query, 200)));
  }
  AG_ASSIGN_OR_RETURN(
      auto table,
      database->OpenQuery("SELECT * FROM " + SqlName(spec.table),
                          absl::StrCat(file, ", table ", Quote(spec.table))));
  AG_ASSIGN_OR_RETURN(table->info.size, database->CountRows(spec.table));
  return table;
}

absl::StatusOr<std::shared_ptr<TypedTable>> Sources::Open(
    const TableSource& source, const TableSpec& spec,
    const ColumnNames& wanted) {
  const bool is_sql = !spec.table.empty() || !spec.query.empty();
  if (source.stream) {
    if (is_sql) return Invalid(spec.place, ": table and query are for SQLite");
    AG_ASSIGN_OR_RETURN(auto table,
                        OpenTypedTable(source.file, *source.stream));
    if (!table->info.first_row.empty()) {
      had_rows_.insert(source.stream);
    } else if (had_rows_.contains(source.stream)) {
      return Invalid(source.file.native(),
                     ": this stream can be read only once, and has been; give "
                     "each table its own, or a table in memory");
    }
    return table;
  }
  if (is_sql) return OpenSqlite(source.file, spec);
  if (IsSqlite(source.file)) {
    return Invalid(spec.place, ": ", source.file.native(),
                   " is a SQLite database; set table or query");
  }
  if (!IsParquet(source.file)) return OpenCsvTable(source.file, spec, wanted);
  return OpenTypedTable(source.file,
                        ParquetStream(source.file, options_.open_parquet));
}

absl::StatusOr<std::vector<size_t>> UseColumns(TypedTable& table,
                                               const ColumnNames& columns,
                                               ColumnUse use,
                                               std::string_view place) {
  table.uses.resize(table.types.size());
  const Positions by_name = FindByName(table, columns);
  std::vector<size_t> positions;
  for (const ColumnName& column : columns) {
    const absl::StatusOr<size_t> position = PositionOf(table, column, by_name);
    if (!position.ok()) {
      return Invalid(place, ": ", table.info.name, position.status().message());
    }
    const ColumnType& type = table.types[*position];
    const bool is_list = type.nesting != ColumnType::Nesting::kNone;
    if (type.kind == ColumnType::Kind::kUnreadable ||
        (use == ColumnUse::kKey && is_list)) {
      return Invalid(place, ": in ", table.info.name, ", ",
                     type.Refuse(table.info.names[*position]).message());
    }
    if (table.uses[*position] != ColumnUse::kKey) table.uses[*position] = use;
    positions.push_back(*position);
  }
  return positions;
}

}  // namespace aethergraph
