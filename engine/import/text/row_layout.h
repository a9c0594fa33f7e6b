// Which cells of a table of features or labels are what.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/import/text/fields.h"
#include "engine/import/text/table.h"

namespace aethergraph {

struct RowLayout {
  // One file may be given for both, and is then read twice.
  enum class Use : uint8_t {
    kFeatures,
    kLabels,
    kFeaturesOfBoth,
    kLabelsOfBoth
  };

  // Adds to the table's notes.
  static RowLayout Choose(TableInfo& table, Use use);
  // Every cell is a value.
  static RowLayout Plain(const TableInfo& table);
  static bool IsHeader(const Fields& names);

  size_t width = 0;
  std::optional<size_t> id = {};
  std::vector<size_t> values = {};
  // Left out of features, since they start with a word.
  std::vector<size_t> words = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_ROW_LAYOUT_H_
