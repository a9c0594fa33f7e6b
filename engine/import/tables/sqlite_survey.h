// Finds out what the tables of a SQLite database hold.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SURVEY_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SURVEY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/tables/sqlite.h"
#include "engine/threads/job.h"

namespace aethergraph {

struct SurveyedColumn {
  std::string name;
  bool declared_as_date = false;
  bool declared_as_bool = false;

  // These say whether any of its values is such. Empty text counts as missing.
  bool missing = false;
  bool integers = false;
  bool other_than_bits = false;  // An integer that is neither 0 nor 1.
  bool huge = false;             // An integer that a double cannot hold.
  bool reals = false;
  bool dates = false;  // Text in ISO 8601, in a column declared for that.
  bool words = false;  // Any other text.
  bool blobs = false;
  bool not_utf8 = false;
  bool unfit_as_id = false;  // Text that Numbering refuses.
};

struct ForeignKey {
  std::vector<std::string> columns;
  std::string parent;
  // These are empty strings if the key refers to the parent's primary key.
  std::vector<std::string> parent_columns;
};

struct SurveyedTable {
  // Returns the column, whose name SQLite matches in any case, or null.
  const SurveyedColumn* Find(std::string_view column) const;

  std::string name;
  bool has_rowid = true;
  std::vector<SurveyedColumn> columns = {};
  std::vector<std::string> primary_key = {};
  std::vector<ForeignKey> foreign_keys = {};
};

// Reads all of the ordinary tables, in the order of their names. Appends a note
// to `notes` for each view or virtual table.
absl::StatusOr<std::vector<SurveyedTable>> SurveyTables(
    const Database& database, Job& job, std::vector<std::string>& notes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SURVEY_H_
