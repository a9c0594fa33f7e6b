#include "engine/import/text/preamble.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "engine/import/text/cell.h"

namespace aethergraph::first_lines {
namespace {

constexpr size_t kMaxPreambleLines = 8;

// Whether a field is a number or a date, and so not a column name. A trailing
// colon is ignored, since an adjacency list may have one after the source.
bool IsValue(std::string_view field) {
  return IsNumber(absl::StripSuffix(field, ":")) || StartsWithDate(field);
}

// Returns the index of the line that `hints.is_header` recognizes by its names.
// Only titles may come before it: lines that do not start with a value and have
// a different number of fields.
std::optional<size_t> FindNamedHeader(Lines lines, const DialectHints& hints,
                                      const Splitter& splitter) {
  for (size_t i = 0; i < std::min(lines.size(), kMaxPreambleLines); ++i) {
    const Fields names = splitter.NamesIn(lines[i].text);
    const auto has_same_width = [&](const Line& line) {
      return line.fields.size() == names.size();
    };
    const auto is_an_id = [&](std::string_view name) {
      return name.size() == 1 && AppearsElsewhere(name, lines, lines[i]);
    };
    if (!names.empty() && IsValue(names[0])) break;
    if (hints.is_header(names) &&
        std::ranges::none_of(lines.first(i), has_same_width) &&
        std::ranges::none_of(names, is_an_id)) {
      return i;
    }
  }
  return std::nullopt;
}

// Returns, for each column, whether most lines have a number or date in it.
// Lines before the first that has any number or date are not counted.
std::vector<bool> ValueColumns(Lines lines) {
  std::vector<size_t> counts;
  size_t total = 0;
  for (const Line& line : lines) {
    if (total == 0 && std::ranges::none_of(line.fields, IsValue)) continue;
    ++total;
    counts.resize(std::max(counts.size(), line.fields.size()));
    for (size_t i = 0; i < line.fields.size(); ++i) {
      counts[i] += IsValue(line.fields[i]);
    }
  }
  std::vector<bool> most(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) most[i] = 2 * counts[i] > total;
  return most;
}

// Counts the leading lines that have words in columns where the other lines
// have numbers or dates. Returns 0 if that is every line, or more than
// kMaxPreambleLines.
size_t CountPreamble(Lines lines) {
  const std::vector<bool> has_values = ValueColumns(lines);
  const auto is_preamble = [&](const Line& line) {
    bool has_word =
        line.fields.size() == 1 && std::ranges::contains(has_values, true);
    for (size_t i = 0; i < std::min(has_values.size(), line.fields.size());
         ++i) {
      if (!has_values[i] || line.fields[i].empty()) continue;
      if (IsValue(line.fields[i]) || IsMissing(line.fields[i])) return false;
      has_word = true;
    }
    return has_word && !IsValue(line.fields[0]) &&
           std::ranges::none_of(line.fields, [&](std::string_view field) {
             return !field.empty() && !IsValue(field) &&
                    AppearsElsewhere(field, lines, line);
           });
  };
  const size_t count =
      std::ranges::find_if_not(lines, is_preamble) - lines.begin();
  return count <= kMaxPreambleLines && count < lines.size() ? count : 0;
}

// Whether the first line is a header whose first name is empty, which is how
// pandas and R head their column of row numbers. A row of numbers whose first
// is missing looks alike, so names that are numbers must ascend, as years do.
bool HasUnnamedFirstColumn(Lines lines) {
  if (lines.size() < 2 || lines[0].fields.size() < 2 ||
      !lines[0].fields[0].empty() || lines[1].fields.empty()) {
    return false;
  }
  const std::string_view index = lines[1].fields[0];
  if (!std::ranges::all_of(index, absl::ascii_isalnum)) return false;
  const auto names = std::span(lines[0].fields).subspan(1);
  if (!std::ranges::all_of(names, IsNumber) || !IsNumber(index)) return true;
  Integer last = -1;
  for (const std::string_view name : names) {
    const Integer number = ToInteger(name).value_or(-1);
    if (number <= last) return false;
    last = number;
  }
  return names.size() > 1 || last == 0 || index == "0" || index == "1";
}

// Whether the first line is the header 0, 1, ... that pandas writes for unnamed
// columns. It can be told from data only if all other lines start with a word.
bool HasNumberedHeader(Lines lines) {
  return lines.size() > 1 && lines[0].fields.size() > 1 &&
         lines[0].fields[0] == "0" && lines[0].fields[1] == "1" &&
         std::ranges::all_of(lines.subspan(1), [](const Line& line) {
           return !line.fields.empty() && !IsValue(line.fields[0]);
         });
}

// Whether the line gives only units, such as "(kg)" or "[s]", as a line under a
// header may. A column without one may have "-".
bool IsUnits(const Line& line) {
  const auto is_unit = [](std::string_view field) {
    return (field.starts_with('(') && field.ends_with(')')) ||
           (field.starts_with('[') && field.ends_with(']'));
  };
  return std::ranges::any_of(line.fields, is_unit) &&
         std::ranges::all_of(line.fields, [&](std::string_view field) {
           return field.empty() || field == "-" || is_unit(field);
         });
}

}  // namespace

Preamble FindPreamble(Lines lines, const DialectHints& hints,
                      const Splitter& splitter) {
  if (hints.header == Header::kNo) return {};
  std::optional<size_t> header = FindNamedHeader(lines, hints, splitter);
  if (!header && (HasUnnamedFirstColumn(lines) || HasNumberedHeader(lines))) {
    header = 0;
  }
  if (!header && hints.header == Header::kYes) {
    const bool has_title = lines.size() > 2 && lines[0].fields.size() == 1 &&
                           lines[1].fields.size() > 1 &&
                           std::ranges::none_of(lines[1].fields, IsValue);
    header = has_title ? 1 : 0;
  }
  if (header) {
    const size_t next = *header + 1;
    return {next + (next < lines.size() && IsUnits(lines[next]) ? 1 : 0),
            header};
  }
  const size_t count = CountPreamble(lines);
  for (size_t i = count; i-- > 0;) {
    const bool is_title =
        lines[i].fields.size() == 1 && lines[count].fields.size() > 1;
    if (!is_title && !IsUnits(lines[i])) return {count, i};
  }
  return {count, std::nullopt};
}

}  // namespace aethergraph::first_lines
