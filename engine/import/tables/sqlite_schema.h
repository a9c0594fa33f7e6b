// Describes a SQLite database as a graph: a node type for each table, and two
// edge types for each foreign key, with the names that RelBench gives them.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SCHEMA_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SCHEMA_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/tables/setting.h"
#include "engine/import/tables/sqlite.h"
#include "engine/threads/job.h"

namespace aethergraph {

// Returns the description, and appends what it leaves out to `notes`. It reads
// every row, since any column of SQLite may hold values of any type.
absl::StatusOr<Setting> DescribeDatabase(const Database& database, Job& job,
                                         std::vector<std::string>& notes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_SCHEMA_H_
