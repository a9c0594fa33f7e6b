// The interface through which every input format is read. A Table yields blocks
// of rows one at a time, and several threads parse those blocks in parallel.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_TABLE_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "engine/import/text/cell.h"
#include "engine/threads/job.h"

namespace aethergraph {

// What is known about a table once it has been opened.
struct TableInfo {
  // In a table of several files, row r of parts[i] has the number
  // i * kRowsPerPart + r.
  static constexpr uint64_t kRowsPerPart = uint64_t{1} << 40;

  // Names a row for a message, as in "edges.csv, line 7".
  std::string Place(uint64_t row) const;
  // Names a row of a table that the message has named: "line 7", or "line 7 of
  // part-1.csv".
  std::string Row(uint64_t row) const;

  std::string name;                // The path, for messages.
  std::string_view unit = "line";  // What messages call a row.
  uint64_t size = 0;  // The sum of its blocks' sizes, for reporting progress.
  std::vector<std::string> names;  // The column names. Empty without a header.
  std::vector<std::string> first_row;  // The cells of the first data row.
  // Messages for the user about what was assumed or left out.
  std::vector<std::string> notes;
  // Some rows from the start, if the format gives them at no cost.
  std::vector<std::vector<std::string>> sample = {};
  // If the table is a folder, the paths of its files, relative to it.
  std::vector<std::string> parts = {};
};

// Consecutive rows of a table, which one thread parses.
class Block {
 public:
  // Receives a row's cells, valid only during the call, and the row's number,
  // counted from 1. Missing cells at the end of the row may be left off.
  using Visitor = absl::FunctionRef<absl::Status(Cells, uint64_t)>;

  virtual ~Block() = default;

  // Calls `visit` for each row, in order. May be called only once. Stops at the
  // first error, and prefixes it with the file and row.
  virtual absl::Status ForEachRow(Visitor visit) = 0;

  uint64_t first_row = 0;  // The number of the block's first row.
  uint64_t size = 0;       // For reporting progress: stored bytes, or rows.
};

// A source of rows, such as a text file or a Parquet file.
class Table {
 public:
  virtual ~Table() = default;

  // Returns the next block, or null at the end. Only one thread may call it at
  // a time. The table must outlive its blocks.
  virtual absl::StatusOr<std::unique_ptr<Block>> Next() = 0;

  TableInfo info;
};

// Quotes the first few `texts` for a message, and says how many more there are.
std::string QuoteSome(std::span<const std::string> texts);

// Where a row is in an input of several tables. Positions compare in the order
// in which one thread would read them.
struct RowPosition {
  auto operator<=>(const RowPosition&) const = default;

  size_t table = 0;
  uint64_t row = 0;
};

// Of the values that threads find in any order, keeps the one that comes first
// in the input. This makes errors and notes independent of timing.
template <class T>
struct Earliest {
  void Offer(const Earliest& other) {
    if (other.value && (!value || other.position < position)) *this = other;
  }

  std::optional<T> value;
  RowPosition position;
};

// A block that ScanTables hands out, and the table that it is from.
struct ScannedBlock {
  RowPosition position() const { return {index, block.first_row}; }

  size_t index;  // The table's index among those being scanned.
  const TableInfo& table;
  Block& block;
};

// Opens the table that has the given index.
using OpenTable =
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<Table>>(size_t)>;

// Calls `read` for each block of `count` tables, in parallel on the job's
// threads. Each thread opens a table of its own while unopened ones remain, and
// then shares another thread's table. If there are several errors, returns the
// one that reading in order would have met first.
absl::Status ScanTables(
    size_t count, OpenTable open,
    absl::FunctionRef<absl::Status(const ScannedBlock&)> read, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TABLE_H_
