// Works out what the columns of a table of features or labels hold.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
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

  // The columns that the user chose, each by its name or its number from 1.
  struct Choices {
    std::optional<std::string> id = {};  // "none" says that there are no ids.
    std::optional<std::string> label = {};
    // If set, a name that this table lacks may be meant for another.
    bool has_other_tables = false;
  };

  // A column that is left out of the features because it holds text.
  struct TextColumn {
    size_t position;
    std::string example;  // Its first cell that is not a number.
  };

  // Chooses a layout from the table's header and first rows. Adds what it
  // assumed or left out to `table.notes`.
  static absl::StatusOr<RowLayout> Choose(TableInfo& table, Use use,
                                          const Choices& choices);
  // Returns the layout in which every column is a value.
  static RowLayout Plain(const TableInfo& table);
  // Whether a line with these fields is recognizably such a table's header.
  static bool IsHeader(const Fields& names);

  size_t width = 0;               // The number of columns.
  std::optional<size_t> id = {};  // The column of node ids, if there is one.
  // The columns to read as features or labels.
  std::vector<size_t> values = {};
  std::vector<TextColumn> texts = {};
  // Whether the first column was taken for ids only because the table has the
  // form of Cora's: no header, and a class in the last column.
  bool id_is_unsure = false;
  // The columns that may hold ids under a name that is not known. See
  // IdSuspects.
  std::vector<size_t> suspects = {};
};

// Whether the cell is text, and neither a number nor a stand-in for a missing
// one, such as "n/a" or "?". A number that cannot be read, such as "1,250.5",
// is no text either.
bool IsText(const Cell& cell);

// Names a column for a message: by its name in quotes, or else by its number.
std::string ColumnLabel(const TableInfo& table, size_t column);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
