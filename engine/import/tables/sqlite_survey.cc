#include "engine/import/tables/sqlite_survey.h"

#include <sqlite3.h>

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "engine/base/status.h"
#include "engine/import/building/numbering.h"

namespace aethergraph {
namespace {

void SurveyText(std::string_view text, SurveyedColumn& column) {
  column.unfit_as_id |= IsMissing(text) || !Numbering::CheckText(text).ok();
  column.not_utf8 |= !IsUtf8(text);
  if (text.empty()) {
    column.missing = true;
  } else if (column.declared_as_date && !column.words && ToInstant(text)) {
    column.dates = true;
  } else {
    column.words = true;
  }
}

void SurveyValue(sqlite3_stmt* row, int i, SurveyedColumn& column) {
  constexpr int64_t kLargestExact = int64_t{1} << 53;
  switch (sqlite3_column_type(row, i)) {
    case SQLITE_INTEGER: {
      const int64_t value = sqlite3_column_int64(row, i);
      column.integers = true;
      column.other_than_bits |= value != 0 && value != 1;
      column.huge |= value > kLargestExact || value < -kLargestExact;
      break;
    }
    case SQLITE_FLOAT:
      column.reals = true;
      break;
    case SQLITE_TEXT: {
      const auto* text =
          reinterpret_cast<const char*>(sqlite3_column_text(row, i));
      SurveyText(std::string_view(text, sqlite3_column_bytes(row, i)), column);
      break;
    }
    case SQLITE_BLOB:
      column.blobs = true;
      break;
    default:
      column.missing = true;
  }
}

absl::Status ReadDeclarations(const Database& database, SurveyedTable& table) {
  const std::string of_table =
      "('" + absl::StrReplaceAll(table.name, {{"'", "''"}}) + "')";
  AG_ASSIGN_OR_RETURN(
      const auto columns,
      database.Rows("SELECT name, type FROM pragma_table_xinfo" + of_table +
                    " ORDER BY cid"));
  for (const std::vector<std::string>& column : columns) {
    const auto says = [&](std::string_view word) {
      return absl::StrContainsIgnoreCase(column[1], word);
    };
    table.columns.push_back(
        {column[0], says("date") || says("time"), says("bool")});
  }
  AG_ASSIGN_OR_RETURN(const auto key,
                      database.Rows("SELECT name FROM pragma_table_xinfo" +
                                    of_table + " WHERE pk > 0 ORDER BY pk"));
  for (const auto& column : key) table.primary_key.push_back(column[0]);
  // SQLite numbers the foreign keys from the last that was declared.
  AG_ASSIGN_OR_RETURN(const auto parts,
                      database.Rows("SELECT seq, \"table\", \"from\", \"to\" "
                                    "FROM pragma_foreign_key_list" +
                                    of_table + " ORDER BY id DESC, seq"));
  for (const std::vector<std::string>& part : parts) {
    if (part[0] == "0") table.foreign_keys.push_back({{}, part[1], {}});
    table.foreign_keys.back().columns.push_back(part[2]);
    table.foreign_keys.back().parent_columns.push_back(part[3]);
  }
  return absl::OkStatus();
}

absl::Status SurveyRows(const Database& database, Job& job,
                        SurveyedTable& table) {
  constexpr uint64_t kRowsPerReport = 1 << 14;
  uint64_t rows = 0;
  return database.ForEachRow(
      "SELECT * FROM " + SqlName(table.name), [&](sqlite3_stmt* row) {
        for (int i = 0; SurveyedColumn& column : table.columns) {
          SurveyValue(row, i++, column);
        }
        return ++rows % kRowsPerReport == 0 ? job.Advance(kRowsPerReport)
                                            : absl::OkStatus();
      });
}

}  // namespace

const SurveyedColumn* SurveyedTable::Find(std::string_view column) const {
  const auto found =
      std::ranges::find_if(columns, [&](const SurveyedColumn& other) {
        return absl::EqualsIgnoreCase(other.name, column);
      });
  return found == columns.end() ? nullptr : &*found;
}

absl::StatusOr<std::vector<SurveyedTable>> SurveyTables(
    const Database& database, Job& job, std::vector<std::string>& notes) {
  AG_ASSIGN_OR_RETURN(
      const auto listed,
      database.Rows("SELECT name, type, wr FROM pragma_table_list WHERE schema "
                    "= 'main' AND substr(name, 1, 7) != 'sqlite_' AND type != "
                    "'shadow' ORDER BY name"));
  std::vector<SurveyedTable> tables;
  std::vector<std::string> others;
  uint64_t rows = 0;
  for (const std::vector<std::string>& entry : listed) {
    if (entry[1] != "table") {
      others.push_back(entry[0]);
      continue;
    }
    tables.push_back({entry[0], entry[2] == "0"});
    AG_RETURN_IF_ERROR(ReadDeclarations(database, tables.back()));
    AG_ASSIGN_OR_RETURN(const uint64_t count, database.CountRows(entry[0]));
    rows += count;
  }
  if (!others.empty()) {
    notes.push_back("views and virtual tables were left out: " +
                    QuoteSome(others));
  }
  job.Begin("surveying", rows);
  for (SurveyedTable& table : tables) {
    AG_RETURN_IF_ERROR(SurveyRows(database, job, table));
  }
  return tables;
}

}  // namespace aethergraph
