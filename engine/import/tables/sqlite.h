// Reads SQLite databases, through libsqlite3.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/import/formats/typed_table.h"
#include "engine/os/file_system.h"

struct sqlite3;
struct sqlite3_stmt;

namespace aethergraph {

bool IsSqlite(const Path& path);

// Quotes the name of a table or a column for SQL.
std::string SqlName(std::string_view name);

// A read-only connection, which sees the database as of one moment however
// others write to it. One thread may use it at a time.
class Database {
 public:
  static absl::StatusOr<Database> Open(const Path& path);

  const Path& path() const { return path_; }

  // Calls `visit` with the statement, once for each row of `query`.
  absl::Status ForEachRow(
      const std::string& query,
      absl::FunctionRef<absl::Status(sqlite3_stmt*)> visit) const;
  // Returns the rows of a small query as text. A null is empty.
  absl::StatusOr<std::vector<std::vector<std::string>>> Rows(
      const std::string& query) const;
  absl::StatusOr<uint64_t> CountRows(const std::string& table) const;

  // Whether the column compares text by its bytes, and not as NOCASE does.
  bool ComparesBytes(const std::string& table, const std::string& column) const;

  // Returns the rows of `query`, which messages call `name`. A blob is read as
  // hexadecimal text. The database must outlive the table.
  absl::StatusOr<std::shared_ptr<TypedTable>> OpenQuery(
      const std::string& query, std::string name) const;

 private:
  using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

  Database(Path path, Connection connection)
      : path_(std::move(path)), connection_(std::move(connection)) {}

  // Opens the file by a URI that ends in `parameters`.
  static absl::StatusOr<Database> OpenWith(const Path& path,
                                           std::string_view parameters);

  Path path_;
  Connection connection_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SQLITE_H_
