#include "engine/import/text/row_layout.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "engine/base/status.h"
#include "engine/import/text/columns.h"

namespace aethergraph {
namespace {

using Use = RowLayout::Use;

bool IsLabel(std::string_view name) { return IsNamed(name, "label labels"); }
bool MayBeLabel(std::string_view name) {
  return IsLabel(name) ||
         IsNamed(name, "y class classid labelid target category");
}
bool IsId(std::string_view name) {
  return IsNamed(name, "id node nodeid nodeidx vertex vertexid");
}

// Whether the column's cell in the first row is not a number.
bool FirstCellIsNotNumber(const TableInfo& table, size_t column) {
  return column < table.first_row.size() &&
         !ToDouble(table.first_row[column]).ok();
}

// Finds the column of node ids from the header. It prefers a name such as "id",
// then a first column with a name such as "user", then the row numbers.
std::optional<size_t> IdByName(std::span<const std::string> names) {
  if (const auto id = std::ranges::find_if(names, IsId); id != names.end()) {
    return id - names.begin();
  }
  const size_t first =
      std::ranges::find_if_not(names, IsRowNumberColumnName) - names.begin();
  if (first < names.size() && IsNodeColumnName(names[first]) &&
      !MayBeLabel(names[first])) {
    return first;
  }
  if (first > 0) return 0;
  return std::nullopt;
}

// Guesses whether the first column holds node ids, where no name says so. It
// does if it starts with a word, or if a table of labels has just two columns.
bool FirstColumnLooksLikeIds(const TableInfo& table, size_t width, Use use) {
  if (width < 2 || (!table.names.empty() && MayBeLabel(table.names[0]))) {
    return false;
  }
  return FirstCellIsNotNumber(table, 0) || (use == Use::kLabels && width == 2);
}

}  // namespace

bool RowLayout::IsHeader(const Fields& names) {
  return std::ranges::any_of(names, IsId) ||
         std::ranges::any_of(names, MayBeLabel) ||
         (!names.empty() && IsNodeColumnName(names[0]));
}

RowLayout RowLayout::Plain(const TableInfo& table) {
  RowLayout layout = {
      (table.names.empty() ? table.first_row : table.names).size()};
  for (size_t i = 0; i < layout.width; ++i) layout.values.push_back(i);
  return layout;
}

RowLayout RowLayout::Choose(TableInfo& table, Use use) {
  const std::vector<std::string>& names = table.names;
  RowLayout layout = Plain(table);
  layout.id = IdByName(names);
  // Tell the user when the id column is a guess: either unnamed row numbers
  // that start at 1, or a column that no name identifies.
  if (layout.id ? names[*layout.id].empty() && table.first_row.size() > 1 &&
                      table.first_row[0] == "1"
                : FirstColumnLooksLikeIds(table, layout.width, use)) {
    layout.id = 0;
    table.notes.emplace_back("the first column was read as the nodes' ids");
  }
  std::erase(layout.values, layout.id);
  if (names.empty()) return layout;

  const bool for_labels = use == Use::kLabels || use == Use::kLabelsOfBoth;
  const auto is_label =
      use == Use::kFeatures || std::ranges::any_of(names, IsLabel) ? IsLabel
                                                                   : MayBeLabel;
  const bool has_labels = std::ranges::any_of(names, is_label);
  std::vector<std::string> unread;
  std::erase_if(layout.values, [&](size_t i) {
    if (IsRowNumberColumnName(names[i])) return true;
    if (!has_labels || is_label(names[i]) == for_labels) {
      if (for_labels || !FirstCellIsNotNumber(table, i)) return false;
      layout.words.push_back(i);
    }
    unread.push_back(names[i]);
    return true;
  });
  if (!unread.empty()) {
    table.notes.push_back(absl::StrCat(
        "left out of the ",
        for_labels ? "labels: " : "features: ", QuoteSome(unread)));
  }
  return layout;
}

}  // namespace aethergraph
