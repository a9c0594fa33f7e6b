// Rows of cells from any source, in blocks that threads can take apart.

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

struct TableInfo {
  std::string Place(uint64_t row) const {
    return absl::StrCat(name, ", ", unit, " ", row);
  }

  std::string name;
  std::string_view unit = "line";  // What its rows are called.
  uint64_t size = 0;  // For progress: the sum of its blocks' sizes.
  std::vector<std::string> names;  // Of the columns, if it has a header.
  std::vector<std::string> first_row;
  std::vector<std::string> notes;
};

class Block {
 public:
  // A row and its number, from 1. Missing cells at its end may be left off.
  using Visitor = absl::FunctionRef<absl::Status(Cells, uint64_t)>;

  virtual ~Block() = default;

  // Runs once. An error gets its row's place in front.
  virtual absl::Status ForEachRow(Visitor visit) = 0;

  uint64_t first_row = 0;
  uint64_t size = 0;
};

class Table {
 public:
  virtual ~Table() = default;

  // Null at the end. One thread at a time; the table outlives its blocks.
  virtual absl::StatusOr<std::unique_ptr<Block>> Next() = 0;

  TableInfo info;
};

// The first few, for a message.
std::string QuoteSome(std::span<const std::string> texts);

// Where a row is among several tables.
struct Position {
  auto operator<=>(const Position&) const = default;

  size_t table = 0;
  uint64_t row = 0;
};

// Of the things that threads find in any order, the one that stands first.
template <class T>
struct Earliest {
  void Offer(const Earliest& other) {
    if (other.value && (!value || other.position < position)) *this = other;
  }

  std::optional<T> value;
  Position position;
};

// A block, and the table that it is from.
struct Scanned {
  Position position() const { return {index, block.first_row}; }

  size_t index;
  const TableInfo& table;
  Block& block;
};

using OpenTable =
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<Table>>(size_t)>;

// Calls `read` for each block of `count` tables, on the job's threads. Each
// takes a table of its own while there are any, and then helps with another's.
// The error is the one that reading in order would have met.
absl::Status ScanTables(size_t count, OpenTable open,
                        absl::FunctionRef<absl::Status(const Scanned&)> read,
                        Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TABLE_H_
