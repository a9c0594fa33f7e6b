#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_COLUMN_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_COLUMN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/tables/attribute_block.h"

namespace aethergraph {

// An attribute whose pieces all have its final type.
struct FinishedColumn {
  AttributeInfo info;
  // The rows of each piece, in the order of the tables. For an attribute of
  // varying length a row is a RowSpan, which lies in one of `ragged_bytes`.
  std::vector<Buffer> pieces = {};
  std::vector<Buffer> ragged_bytes = {};
  Buffer blank = {};      // The row for a node that its table lacks.
  bool quantize = false;  // Whether the float32 rows are to become q8.
};

// Collects the pieces of one attribute, from any number of tables, and gives
// them one type once all are known. Not thread-safe.
class AttributeColumn {
 public:
  explicit AttributeColumn(const AttributeSpec& spec) : spec_(spec) {}

  const AttributeSpec& spec() const { return spec_; }

  // Must be called for each table before its pieces are added.
  absl::Status AddSource(const AttributeSource& source, const TableInfo& table);
  void AddPiece(RowPosition position, AttributePiece piece,
                const ColumnFacts& facts);

  // Chooses the type, or fails with the key that would settle it.
  absl::Status Decide();
  // After Decide, returns the finest unit that its dates need, or
  // TimeColumn::kIntegers if it has none.
  int time_digits() const;

  // Converts the pieces. Dates are counted in the unit `time_digits`.
  absl::StatusOr<FinishedColumn> Finish(int time_digits,
                                        GraphBuilder& builder) &&;

 private:
  absl::Status Fail(const Earliest<Example>& at, const auto&... cause) const;
  absl::Status DecideKind();
  absl::Status CheckPoints() const;
  absl::Status DecideDType();
  // Returns the bytes of one missing value.
  absl::StatusOr<Buffer> MissingValue() const;
  void AddNotes(GraphBuilder& builder) const;
  // Returns a piece's rows, in which each missing value is `missing`.
  absl::StatusOr<Buffer> FinishPiece(AttributePiece& piece, int time_digits,
                                     const Buffer& missing, const Buffer& blank,
                                     Slabs& slabs) const;

  const AttributeSpec& spec_;
  std::optional<AttributeSource::Rows> rows_;
  // What the tables agree that the values are, or else kByColumn.
  AttributeSpec::Kind kind_ = AttributeSpec::Kind::kByColumn;
  DType dtype_ = DType::kFloat32;
  uint64_t width_ = 0;           // The length of its vectors.
  bool has_semicolons_ = false;  // See TypedTable.
  ColumnFacts facts_;
  std::map<RowPosition, AttributePiece> pieces_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_COLUMN_H_
