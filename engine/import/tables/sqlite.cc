#include "engine/import/tables/sqlite.h"

#include <sqlite3.h>
#include <unistd.h>

#include <deque>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "engine/base/status.h"
#include "engine/import/text/text_table.h"

namespace aethergraph {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

absl::Status LastError(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  return {code == SQLITE_NOTADB ? absl::StatusCode::kDataLoss
                                : absl::StatusCode::kInvalidArgument,
          absl::StrCat("SQLite says: ", sqlite3_errmsg(connection))};
}

absl::StatusOr<Statement> Prepare(sqlite3* connection,
                                  const std::string& query) {
  sqlite3_stmt* prepared = nullptr;
  const char* rest = nullptr;
  if (sqlite3_prepare_v2(connection, query.c_str(), -1, &prepared, &rest) !=
      SQLITE_OK) {
    return LastError(connection);
  }
  Statement statement(prepared, sqlite3_finalize);
  if (sqlite3_column_count(prepared) == 0 ||
      sqlite3_stmt_readonly(prepared) == 0 ||
      std::string_view(rest).find_first_not_of("; \t\r\n") !=
          std::string_view::npos) {
    return Invalid("a query must be one SELECT");
  }
  return statement;
}

// Moves to the next row, and returns whether there is one.
absl::StatusOr<bool> Step(sqlite3_stmt* statement) {
  const int code = sqlite3_step(statement);
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  return LastError(sqlite3_db_handle(statement));
}

std::string TextOf(sqlite3_stmt* statement, int column) {
  if (sqlite3_column_type(statement, column) == SQLITE_BLOB) {
    const auto* bytes =
        static_cast<const char*>(sqlite3_column_blob(statement, column));
    return absl::BytesToHexString(
        std::string_view(bytes, sqlite3_column_bytes(statement, column)));
  }
  const auto* text =
      reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
  return std::string(
      std::string_view(text, sqlite3_column_bytes(statement, column)));
}

// Rows that have been copied out of SQLite.
class CopiedBlock final : public Block {
 public:
  explicit CopiedBlock(const TypedTable& table) : table_(table) {}

  bool full() const { return bytes_ >= 1 << 20; }

  void Add(sqlite3_stmt* row) {
    ++size;
    for (int i = 0; i < std::ssize(table_.uses); ++i) {
      const int type = table_.uses[i] == ColumnUse::kNone
                           ? SQLITE_NULL
                           : sqlite3_column_type(row, i);
      Cell& cell = cells_.emplace_back();
      bytes_ += sizeof(Cell);
      if (type == SQLITE_INTEGER) {
        cell = int64_t{sqlite3_column_int64(row, i)};
      } else if (type == SQLITE_FLOAT) {
        cell = sqlite3_column_double(row, i);
      } else if (type != SQLITE_NULL) {
        cell = std::string_view(texts_.emplace_back(TextOf(row, i)));
        bytes_ += texts_.back().size();
      }
    }
  }

  absl::Status ForEachRow(Visitor visit) override {
    const size_t width = table_.uses.size();
    for (uint64_t i = 0; i < size; ++i) {
      const absl::Status status =
          visit(Cells(cells_).subspan(i * width, width), first_row + i);
      if (!status.ok()) return At(table_.info.Place(first_row + i), status);
    }
    return absl::OkStatus();
  }

 private:
  const TypedTable& table_;
  std::vector<Cell> cells_;
  std::deque<std::string> texts_;
  size_t bytes_ = 0;
};

class QueryTable final : public TypedTable {
 public:
  QueryTable(Statement statement, std::string name)
      : statement_(std::move(statement)) {
    info = {.name = std::move(name), .unit = "row"};
    for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
      info.names.emplace_back(sqlite3_column_name(statement_.get(), i));
      types.push_back({ColumnType::Kind::kByCell});
    }
  }

  absl::StatusOr<std::unique_ptr<Block>> Next() override {
    auto block = std::make_unique<CopiedBlock>(*this);
    block->first_row = rows_ + 1;
    while (more_ && !block->full()) {
      AG_ASSIGN_OR_RETURN(more_, At(info.name, Step(statement_.get())));
      if (more_) block->Add(statement_.get());
    }
    if (block->size == 0) return nullptr;
    rows_ += block->size;
    return block;
  }

 private:
  const Statement statement_;
  bool more_ = true;
  uint64_t rows_ = 0;
};

}  // namespace

bool IsSqlite(const Path& path) {
  // The library is asked, because closing the file ourselves would drop the
  // locks that other connections of this process hold on it.
  constexpr uint64_t kSmallestPage = 512;
  const uint64_t size = StoredSize(path);
  return size > 0 && size % kSmallestPage == 0 &&
         access(path.c_str(), R_OK) == 0 &&
         !absl::IsDataLoss(Database::Open(path).status());
}

std::string SqlName(std::string_view name) {
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}), "\"");
}

absl::StatusOr<Database> Database::OpenWith(const Path& path,
                                            std::string_view parameters) {
  constexpr int kMillisecondsToWait = 5000;
  std::error_code error;
  const std::string uri = absl::StrCat(
      "file://",
      absl::StrReplaceAll(std::filesystem::absolute(path, error).native(),
                          {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}),
      parameters);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(
      uri.c_str(), &opened,
      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  Connection connection(opened, sqlite3_close_v2);
  if (code != SQLITE_OK) return LastError(opened);
  sqlite3_busy_timeout(opened, kMillisecondsToWait);
  // A quoted name that no column has would otherwise be taken for a string.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  // The first read of a transaction fixes what it sees.
  if (sqlite3_exec(opened, "BEGIN; PRAGMA schema_version", nullptr, nullptr,
                   nullptr) != SQLITE_OK) {
    return LastError(opened);
  }
  return Database(path, std::move(connection));
}

absl::StatusOr<Database> Database::Open(const Path& path) {
  if (access(path.c_str(), R_OK) != 0) {
    return SystemError(path.native(), ": cannot open");
  }
  absl::StatusOr<Database> database = OpenWith(path, "");
  // To read a database in WAL mode, SQLite makes files beside it. Where it may
  // not, and there is no log, the file alone is the whole database.
  if (std::error_code error;
      !database.ok() && access((path.parent_path() / ".").c_str(), W_OK) != 0 &&
      !std::filesystem::exists(path.native() + "-wal", error) &&
      !std::filesystem::exists(path.native() + "-journal", error)) {
    database = OpenWith(path, "?immutable=1");
  }
  return At(path.native(), std::move(database));
}

absl::Status Database::ForEachRow(
    const std::string& query,
    absl::FunctionRef<absl::Status(sqlite3_stmt*)> visit) const {
  AG_ASSIGN_OR_RETURN(const Statement statement,
                      At(path_.native(), Prepare(connection_.get(), query)));
  while (true) {
    AG_ASSIGN_OR_RETURN(const bool found,
                        At(path_.native(), Step(statement.get())));
    if (!found) return absl::OkStatus();
    AG_RETURN_IF_ERROR(visit(statement.get()));
  }
}

absl::StatusOr<std::vector<std::vector<std::string>>> Database::Rows(
    const std::string& query) const {
  std::vector<std::vector<std::string>> rows;
  AG_RETURN_IF_ERROR(ForEachRow(query, [&](sqlite3_stmt* row) {
    rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(row); ++i) {
      rows.back().push_back(TextOf(row, i));
    }
    return absl::OkStatus();
  }));
  return rows;
}

absl::StatusOr<uint64_t> Database::CountRows(const std::string& table) const {
  uint64_t count = 0;
  AG_RETURN_IF_ERROR(ForEachRow("SELECT count(*) FROM " + SqlName(table),
                                [&](sqlite3_stmt* row) {
                                  count = sqlite3_column_int64(row, 0);
                                  return absl::OkStatus();
                                }));
  return count;
}

bool Database::ComparesBytes(const std::string& table,
                             const std::string& column) const {
  const char* collation = nullptr;
  return sqlite3_table_column_metadata(
             connection_.get(), "main", table.c_str(), column.c_str(), nullptr,
             &collation, nullptr, nullptr, nullptr) == SQLITE_OK &&
         absl::EqualsIgnoreCase(collation, "binary");
}

absl::StatusOr<std::shared_ptr<TypedTable>> Database::OpenQuery(
    const std::string& query, std::string name) const {
  AG_ASSIGN_OR_RETURN(Statement statement,
                      At(name, Prepare(connection_.get(), query)));
  return std::make_shared<QueryTable>(std::move(statement), std::move(name));
}

}  // namespace aethergraph
