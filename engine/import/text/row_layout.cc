#include "engine/import/text/row_layout.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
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
  return IsNamed(name, "id node nodeid nodeidx vertex vertexid") ||
         TypedName(name).type == "id";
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

// Returns the column's first cell that is not a number, if that is its very
// first cell, or if the sample has no fewer texts than numbers.
std::optional<std::string> ExampleOfText(const TableInfo& table,
                                         size_t column) {
  if (FirstCellIsNotNumber(table, column)) return table.first_row[column];
  std::optional<std::string> example;
  int lead = 0;
  for (const std::vector<std::string>& row : table.sample) {
    if (column >= row.size()) continue;
    if (IsText(row[column])) {
      ++lead;
      if (!example) example = row[column];
    } else if (!std::isnan(ToDouble(row[column]).value_or(NAN))) {
      --lead;
    }
  }
  return lead >= 0 ? example : std::nullopt;
}

// Returns the column that `choice`, the value of `flag`, gives by its name or
// its number.
absl::StatusOr<size_t> FindColumn(const TableInfo& table, size_t width,
                                  std::string_view flag,
                                  const std::string& choice) {
  const auto named = std::ranges::find(table.names, choice);
  if (named != table.names.end()) return named - table.names.begin();
  const auto is_alike = [&](const std::string& name) {
    return absl::EqualsIgnoreCase(name, choice);
  };
  if (std::ranges::count_if(table.names, is_alike) == 1) {
    return std::ranges::find_if(table.names, is_alike) - table.names.begin();
  }
  if (size_t number = 0;
      absl::SimpleAtoi(choice, &number) && number >= 1 && number <= width) {
    return number - 1;
  }
  return Invalid(table.name, ": ", flag, ": there is no column ", Quote(choice),
                 "; give a number from 1 to ", width,
                 table.names.empty() ? "" : ", or one of ",
                 QuoteSome(table.names));
}

// Sets `layout.id` as the user chose, or else by the header or the first row.
// Returns whether it is settled that the table has these ids or none.
absl::StatusOr<bool> ChooseId(TableInfo& table, Use use,
                              const RowLayout::Choices& choices,
                              RowLayout& layout) {
  layout.id = IdByName(table.names);
  if (choices.id) {
    const absl::StatusOr<size_t> chosen =
        FindColumn(table, layout.width, "--id-column", *choices.id);
    const bool is_for_others = choices.has_other_tables && layout.width == 1;
    if (is_for_others || (!chosen.ok() && *choices.id == "none")) {
      layout.id.reset();
      return true;
    }
    if (chosen.ok()) {
      layout.id = *chosen;
      return true;
    }
    if (!choices.has_other_tables || !layout.id) return chosen.status();
    table.notes.push_back(absl::StrCat("it has no column ", Quote(*choices.id),
                                       ", so the ids are those of column ",
                                       ColumnLabel(table, *layout.id)));
    return true;
  }
  layout.id_is_unsure = use != Use::kFeatures && table.names.empty() &&
                        layout.width > 2 &&
                        ToInteger(table.first_row[0]).ok() &&
                        FirstCellIsNotNumber(table, layout.width - 1);
  // Tell the user when the id column is a guess: either unnamed row numbers
  // that start at 1, or a column that no name identifies.
  if (layout.id ? table.names[*layout.id].empty() &&
                      table.first_row.size() > 1 && table.first_row[0] == "1"
                : layout.id_is_unsure ||
                      FirstColumnLooksLikeIds(table, layout.width, use)) {
    layout.id = 0;
    table.notes.emplace_back(
        "the first column was read as the nodes' ids; --id-column chooses "
        "another, or none");
  }
  // Row numbers may stand in front of the real ids.
  return layout.id && (table.names.empty() ||
                       !IsRowNumberColumnName(table.names[*layout.id]));
}

// Returns the columns that hold labels, or none if nothing marks any.
absl::StatusOr<std::vector<size_t>> FindLabels(
    const TableInfo& table, Use use, const RowLayout::Choices& choices,
    size_t width) {
  if (choices.label) {
    const absl::StatusOr<size_t> chosen =
        FindColumn(table, width, "--label-column", *choices.label);
    if (use != Use::kFeatures) {
      AG_RETURN_IF_ERROR(chosen.status());
      return std::vector{*chosen};
    }
    // A number means nothing in another file, but a name does.
    if (chosen.ok() && !IsNumber(*choices.label)) {
      return std::vector{*chosen};
    }
  }
  const auto is_label =
      use == Use::kFeatures || std::ranges::any_of(table.names, IsLabel)
          ? IsLabel
          : MayBeLabel;
  std::vector<size_t> labels;
  for (size_t i = 0; i < table.names.size(); ++i) {
    if (is_label(table.names[i])) labels.push_back(i);
  }
  if (table.names.empty() && width > 1 && use != Use::kFeatures &&
      FirstCellIsNotNumber(table, width - 1) &&
      (use != Use::kLabels || !FirstCellIsNotNumber(table, width - 2))) {
    labels.push_back(width - 1);
  }
  return labels;
}

}  // namespace

bool IsText(const Cell& cell) {
  if (ToDouble(cell).ok()) return false;
  // Spreadsheets group thousands with these two no-break spaces.
  const std::string plain = NormalizeName(
      absl::StrReplaceAll(ToText(cell), {{"\u00a0", ""}, {"\u202f", ""}}));
  return !plain.empty() && !IsNumber(plain) &&
         !IsNamed(plain, "na null none nil missing unknown");
}

std::string ColumnLabel(const TableInfo& table, size_t column) {
  return table.names.empty() ? absl::StrCat(column + 1)
                             : Quote(table.names[column]);
}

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

absl::StatusOr<RowLayout> RowLayout::Choose(TableInfo& table, Use use,
                                            const Choices& choices) {
  const std::vector<std::string>& names = table.names;
  RowLayout layout = Plain(table);
  if (layout.width == 0) return layout;
  AG_ASSIGN_OR_RETURN(const std::vector<size_t> labels,
                      FindLabels(table, use, choices, layout.width));
  AG_ASSIGN_OR_RETURN(const bool id_is_settled,
                      ChooseId(table, use, choices, layout));
  if (choices.label && !labels.empty() && labels[0] == layout.id) {
    return Invalid(table.name, ": column ", ColumnLabel(table, labels[0]),
                   " cannot hold both the labels and the ids; choose those "
                   "with --id-column");
  }
  std::erase_if(layout.values, [&](size_t i) {
    return i == layout.id ||
           (!names.empty() && IsRowNumberColumnName(names[i]) &&
            !std::ranges::contains(labels, i));
  });
  if ((use == Use::kFeaturesOfBoth || use == Use::kLabelsOfBoth) &&
      labels.empty() && layout.values.size() > 1) {
    return Invalid(table.name,
                   " holds both features and labels; say which column has the "
                   "labels with --label-column");
  }

  const bool for_labels = use == Use::kLabels || use == Use::kLabelsOfBoth;
  const bool may_have_ids = !id_is_settled && layout.values.size() > 1;
  std::vector<std::string> unread;
  std::vector<size_t> unread_numbers;
  std::erase_if(layout.values, [&](size_t i) {
    const bool is_label = std::ranges::contains(labels, i);
    if (may_have_ids && !is_label) layout.suspects.push_back(i);
    if (labels.empty() || is_label == for_labels) {
      // Without a header or ids, a word is more likely a mistake than a name.
      if (for_labels || (names.empty() && !id_is_settled)) return false;
      const std::optional<std::string> example = ExampleOfText(table, i);
      if (!example) return false;
      layout.texts.push_back({i, *example});
    }
    if (!names.empty()) unread.push_back(names[i]);
    unread_numbers.push_back(i + 1);
    return true;
  });
  if (!unread_numbers.empty()) {
    table.notes.push_back(absl::StrCat(
        "left out of the ", for_labels ? "labels: " : "features: ",
        !names.empty() ? QuoteSome(unread)
        : for_labels   ? "all but column " + absl::StrCat(labels[0] + 1)
                       : "column " + absl::StrJoin(unread_numbers, ", ")));
  }
  return layout;
}

}  // namespace aethergraph
