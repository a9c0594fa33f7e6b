#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/import/text/table.h"

namespace aethergraph {

// The values of one attribute in the order of its file. They are held in this
// form until the number of nodes is known.
struct AttributeRows {
  // The rows that came from one block.
  struct Piece {
    RowPosition position;
    uint64_t rows = 0;
    Buffer values;
    // If the file has ids, a NodeId for each row. These are tokens until
    // Numbering::Finish has run.
    Buffer nodes = {};
    // If the file has ids, each row's uint64 number in the file, for messages.
    Buffer row_numbers = {};
    // How many rows at the end of the piece have no values at all.
    uint64_t empty_at_end = 0;
  };

  uint64_t rows() const;
  // The number of rows without the empty ones at the end of the file. An empty
  // row there is a missing value if its node exists, and is otherwise ignored.
  uint64_t min_rows() const;
  void DropFirstRow();

  // Returns an array with one row for each of `count` nodes or edges, in the
  // order of their ids. May be called only once. Adds a note to `table` if some
  // nodes have no row.
  absl::StatusOr<Array> ToArray(uint64_t count, Kind kind);

  TableInfo table;
  AttributeInfo info;
  std::vector<Piece> pieces = {};  // In the order of the file.
  // Whether each row names its node. If not, row i belongs to node or edge i.
  bool has_ids = false;
  bool is_labels = false;
  // Whether the first row, which was read as data, could be a header. That is
  // so if it is 0, 1, 2..., which pandas writes above unnamed columns, or if it
  // is a class name that no other row has.
  bool may_have_header = false;
  // What CheckAgainstEdges does about rows that seem not to fit the edges.
  enum class Doubts : uint8_t { kIgnore, kNote, kRefuse };
  Doubts doubts = Doubts::kIgnore;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_ATTRIBUTE_ROWS_H_
