#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SOURCES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SOURCES_H_

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/formats/typed_table.h"
#include "engine/import/tables/spec.h"
#include "engine/import/tables/sqlite.h"

namespace aethergraph {

// Opens what a description names: text, Parquet, SQLite and Arrow streams.
class Sources {
 public:
  explicit Sources(const ImportOptions& options) : options_(options) {}

  // Returns the sources of `spec`, with each directory of text files replaced
  // by those files.
  static absl::StatusOr<std::vector<TableSource>> PartsOf(
      const TableSpec& spec);

  // Opens one of those. `wanted` are the columns that will be read.
  absl::StatusOr<std::shared_ptr<TypedTable>> Open(const TableSource& source,
                                                   const TableSpec& spec,
                                                   const ColumnNames& wanted);

  // Returns the one connection to a database, so that all its tables are read
  // as of the same moment.
  absl::StatusOr<const Database*> Connect(const Path& path);

 private:
  absl::StatusOr<std::shared_ptr<TypedTable>> OpenSqlite(const Path& path,
                                                         const TableSpec& spec);

  const ImportOptions& options_;
  std::map<Path, Database> databases_;
  std::set<Setting::Stream> had_rows_;
};

// Returns the positions of `columns` in `table`, and marks them with `use`.
// `place` is where the description names them.
absl::StatusOr<std::vector<size_t>> UseColumns(TypedTable& table,
                                               const ColumnNames& columns,
                                               ColumnUse use,
                                               std::string_view place);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SOURCES_H_
