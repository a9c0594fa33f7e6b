// Makes a graph from several tables: those that a description lists, or those
// of a SQLite database. See docs/tables.md.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLES_H_

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

// Whether ImportTables is what reads this input.
bool IsTables(const Path& input, const ImportOptions& options);

// Reads the tables of `options.tables`, or else the database `input`.
absl::StatusOr<Imported> ImportTables(const Path& input, ImportOptions options,
                                      Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_TABLES_H_
