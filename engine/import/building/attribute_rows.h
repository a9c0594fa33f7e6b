#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/import/text/table.h"

namespace aethergraph {

// The values of an attribute as a file had them, before it is known how many
// nodes there are.
struct AttributeRows {
  struct Piece {
    Position position;
    uint64_t rows = 0;
    Buffer values;
    Buffer nodes = {};          // NodeId, if the file has ids,
    Buffer numbers = {};        // and uint64: those of the rows, for errors.
    uint64_t empty_at_end = 0;  // Rows without any value.
  };

  uint64_t rows() const;
  // Empty rows at the end are missing values only as far as there are nodes.
  uint64_t least_rows() const;
  void DropFirstRow();

  // With a row for each of `count` nodes or edges. Adds to the table's notes.
  absl::StatusOr<Array> Arrange(uint64_t count, Kind kind);

  TableInfo table;
  AttributeInfo info;
  std::vector<Piece> pieces = {};  // In order.
  bool has_ids = false;
  bool is_labels = false;
  // The first row is 0, 1, 2..., which is also how pandas heads a plain array;
  // or it is the only one of its class.
  bool may_have_header = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_
