// Works out what the columns of a table of features or labels hold.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/import/text/fields.h"
#include "engine/import/text/table.h"

namespace aethergraph {

// The positions, counted from 0, of the node id and the values in a row.
struct RowLayout {
  // What the table is read for. One file may be given for both features and
  // labels. It is then read twice, as kFeaturesOfBoth and as kLabelsOfBoth.
  enum class Use : uint8_t {
    kFeatures,
    kLabels,
    kFeaturesOfBoth,
    kLabelsOfBoth
  };

  // Chooses a layout from the table's header and first row. Adds what it
  // assumed or left out to `table.notes`.
  static RowLayout Choose(TableInfo& table, Use use);
  // Returns the layout in which every column is a value.
  static RowLayout Plain(const TableInfo& table);
  // Whether a line with these fields is recognizably such a table's header.
  static bool IsHeader(const Fields& names);

  size_t width = 0;               // The number of columns.
  std::optional<size_t> id = {};  // The column of node ids, if there is one.
  // The columns to read as features or labels.
  std::vector<size_t> values = {};
  // The columns that are left out of the features because their first cell is
  // not a number.
  std::vector<size_t> words = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
