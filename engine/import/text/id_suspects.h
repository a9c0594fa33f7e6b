// Finds a column of node ids that was not recognized by its name, such as
// "nid". Were it read as a feature, each row would land on the wrong node.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_ID_SUSPECTS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_ID_SUSPECTS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/import/text/row_layout.h"
#include "engine/import/text/table.h"

namespace aethergraph {

// Watches the columns RowLayout::suspects in one block, in constant memory for
// each. Most drop out within a few rows.
class IdSuspects {
 public:
  IdSuspects(const RowLayout& layout, RowPosition position);

  void Add(Cells row);

  // Judges a table by all its `blocks`, which this reorders. Fails if a column
  // numbers the rows in another order than theirs, and is the first column or
  // has a name like "nid". Weaker signs get a note in `table`.
  static absl::Status Judge(std::span<IdSuspects> blocks,
                            const RowLayout& layout, TableInfo& table);

 private:
  // A column that so far has only whole numbers, and none twice in a row.
  struct Suspect {
    size_t column;
    uint64_t first = 0;
    uint64_t last = 0;
    bool ascends = true;
    uint64_t hash_sum = 0;  // Identifies the set of numbers, in any order.
  };

  RowPosition position_;
  uint64_t rows_ = 0;
  std::vector<Suspect> suspects_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_ID_SUSPECTS_H_
