// Turns the cells of one attribute in one block into a piece of its column.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_BLOCK_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_BLOCK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/dictionary.h"
#include "engine/import/building/slabs.h"
#include "engine/import/tables/attribute_source.h"
#include "engine/import/tables/values.h"

namespace aethergraph {

// What a column has to know of all its pieces to choose its type.
struct ColumnFacts {
  void Add(const ColumnFacts& other);

  const Earliest<Example>& first(Value::Mark mark) const {
    return marks[std::to_underlying(mark)];
  }

  Tally tally;
  std::array<Earliest<Example>, Value::kMarks> marks;
  Earliest<Example> beyond_float32;  // A number that float32 would change by 1.
  Earliest<Example> beyond_float64;  // An integer that float64 would change.
  // The first vector of each length. A piece reports two lengths at most.
  std::map<uint64_t, Earliest<Example>> widths;
};

struct AttributePiece {
  uint64_t rows = 0;
  // The numbers or dates of all rows, as a flat array, with 0 for a missing
  // one.
  std::optional<Array> values = {};
  Buffer missing = {};  // The uint32 position of each missing value.
  Buffer counts = {};   // Each row's number of values, unless that is always 1.
  std::optional<int> time_digits = {};  // Set if `values` are times.

  // A RowSpan of text for each row, and the bytes that those lie in. A piece
  // has both text and values if the other pieces must decide which it is.
  Buffer texts = {};
  Buffer text_bytes = {};
};

// One thread uses this for one block.
class AttributeBlock {
 public:
  AttributeBlock(const AttributeSource& source, const ScannedBlock& scanned)
      : source_(source), scanned_(scanned) {}

  absl::Status AddRow(Cells row) {
    if (source_.rows != AttributeSource::Rows::kSingle) return AddSeveral(row);
    Add(row[source_.positions[0]]);
    return absl::OkStatus();
  }

  // Parses the cells. `row_numbers` has the number of each row that was added.
  absl::StatusOr<AttributePiece> Finish(std::span<const uint64_t> row_numbers,
                                        Slabs& slabs);

  // This is complete once Finish has returned.
  const ColumnFacts& facts() const { return facts_; }

 private:
  // A cell lasts only while its row is visited, so its text is copied.
  void Add(const Cell& cell) {
    cells_.push_back(cell);
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
      texts_.Add(*text);
    }
  }
  absl::Status AddSeveral(Cells row);

  Earliest<Example> ExampleAt(size_t cell) const;
  absl::Status FailAt(size_t cell, const absl::Status& cause) const;

  std::vector<Value> Parse();
  absl::Status StoreText(Slabs& slabs, AttributePiece& piece) const;
  absl::Status StoreTimes(Cells times, Slabs& slabs,
                          AttributePiece& piece) const;
  absl::Status StoreDates(std::span<const Value> values, Slabs& slabs,
                          AttributePiece& piece) const;
  // Checks that `value`, the one of `cell`, can be stored as a number.
  absl::Status CheckNumber(const Value& value, size_t cell) const;
  absl::Status StoreNumbers(std::span<const Value> values, DType dtype,
                            Slabs& slabs, AttributePiece& piece);
  template <class Wide>
  absl::Status StoreAs(std::span<const Value> values, DType wide, DType dtype,
                       Slabs& slabs, AttributePiece& piece) const;
  absl::Status StoreByCells(std::span<const Value> values, Slabs& slabs,
                            AttributePiece& piece);

  const AttributeSource& source_;
  const ScannedBlock& scanned_;
  std::vector<Cell> cells_;  // The values of all rows, end to end.
  Texts texts_;              // The text of those of `cells_` that are text.
  // Where each row ends in `cells_`, unless every row is a single value.
  std::vector<size_t> ends_;
  std::span<const uint64_t> row_numbers_;
  ColumnFacts facts_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_BLOCK_H_
