#include "engine/import/text/dialect.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"
#include "engine/import/text/cell.h"
#include "engine/import/text/first_lines.h"
#include "engine/import/text/preamble.h"

namespace aethergraph {
namespace {

using first_lines::AppearsElsewhere;
using first_lines::FindPreamble;
using first_lines::Line;
using first_lines::Lines;
using first_lines::Splitter;
using first_lines::TakeSample;

// Whether the tabs only align columns of numbers, and so may come several at a
// time or mixed with spaces.
bool TabsArePadding(Lines lines) {
  const Fields first = Splitter().FieldsOf(lines[0].text, kWhitespace);
  bool differs = false;
  for (const Line& line : lines) {
    const Fields fields = Splitter().FieldsOf(line.text, kWhitespace);
    if (fields.size() != first.size()) return false;
    differs |= fields != line.fields;
  }
  return differs && std::ranges::all_of(first, IsNumber);
}

void FindDecimalMarks(Lines lines, Dialect& dialect) {
  for (const Line& line : lines) {
    for (const std::string_view field : line.fields) {
      dialect.decimal_comma |= field.contains(',') && ToDouble(field).ok();
      dialect.decimal_point |= field.ends_with(".000") && ToInteger(field).ok();
    }
  }
}

// Returns "|" or "::" if each line has it equally often, and splitting at
// whitespace gives no table of whole ids. So "1|2" and "ann lee|bob ray" have a
// rival, and "gi|1 gi|2" has none.
std::string_view FindRivalSeparator(Lines lines) {
  for (const std::string_view mark : {"|", "::"}) {
    const auto width = [&](const Line& line) {
      return Fields(absl::StrSplit(line.text, mark)).size();
    };
    const auto fits_mark = [&](const Line& line) {
      return width(line) > 1 && width(line) == width(lines[0]);
    };
    const auto fits_whitespace = [&](const Line& line) {
      const Fields& fields = line.fields;
      return fields.size() > 1 && fields.size() == lines[0].fields.size() &&
             !std::ranges::contains(fields, mark) &&
             (fields.size() == 2 || fields[0].contains(mark) ||
              !fields[1].contains(mark));
    };
    if (std::ranges::all_of(lines, fits_mark) &&
        !std::ranges::all_of(lines, fits_whitespace)) {
      return mark;
    }
  }
  return {};
}

// Handles a comment above the data that could be a row. If one of its ids
// recurs below, the data starts there, which makes it an error as it would be
// further down. Otherwise it gets a note.
void CheckLeadingComments(Lines comments, Lines lines, Dialect& dialect) {
  const Splitter splitter = {.comments = false};
  for (const Line& comment : comments) {
    if (!dialect.MayBeRow(comment.text)) continue;
    const Fields fields = splitter.FieldsOf(comment.text, dialect.separator);
    if (std::ranges::any_of(fields, [&](std::string_view field) {
          return AppearsElsewhere(field, lines, comment);
        })) {
      dialect.first_line = comment.number;
      return;
    }
    if (fields.size() == dialect.first_row.size() && dialect.notes.empty()) {
      dialect.notes.push_back(absl::StrCat(
          "line ", comment.number, " was left out, as a comment: ",
          Quote(comment.text), "; if it is data, pass --comments no"));
    }
  }
}

// Whether the block is written without `separator`: no line has it, or the
// first line has a usual separator instead.
bool LacksSeparator(const TextBlock& block, std::string_view separator) {
  const std::vector<Line> lines = TakeSample(block, {}).lines;
  const auto has_it = [&](const Line& line) {
    return line.text.contains(separator);
  };
  return std::ranges::none_of(lines, has_it) ||
         (!has_it(lines[0]) && DetectSeparator(lines[0].text) != kWhitespace);
}

Dialect Detect(const TextBlock& block, const DialectHints& hints,
               const Splitter& splitter) {
  const auto [lines, comments, separator] = TakeSample(block, splitter);
  Dialect dialect = {.separator = separator,
                     .comments = hints.comments,
                     .ragged = hints.ragged,
                     .empty_rows = hints.empty_rows};
  if (lines.empty()) return dialect;
  if (!splitter.given && separator == kWhitespace) {
    dialect.rival_separator = FindRivalSeparator(lines);
  }
  // NumPy writes its header as a comment.
  Fields names = splitter.NamesIn(absl::StripLeadingAsciiWhitespace(
      comments.empty() ? "" : comments.back().text.substr(1)));
  if (hints.header == Header::kNo || names.size() != lines[0].fields.size() ||
      !hints.is_header(names)) {
    names.clear();
  }
  DialectHints rest = hints;
  if (!names.empty()) rest.header = Header::kAuto;
  const auto [skipped, header] = FindPreamble(lines, rest, splitter);
  for (size_t i = 0; i < skipped; ++i) {
    if (i == header) continue;
    dialect.notes.push_back(
        absl::StrCat("line ", lines[i].number,
                     " was left out, as a title: ", Quote(lines[i].text)));
  }
  const Line& first = lines[std::min(skipped, lines.size() - 1)];
  // An empty row is data below a header, and only spacing below a title.
  dialect.first_line = header ? lines[skipped - 1].number + 1 : first.number;
  dialect.first_row.assign(first.fields.begin(), first.fields.end());
  for (const Line& line : Lines(lines).subspan(skipped)) {
    dialect.sample.emplace_back(line.fields.begin(), line.fields.end());
  }

  if (header) {
    dialect.header_line = lines[*header].text;
    names = lines[*header].fields;
    if (names.size() == 1) names = splitter.NamesIn(dialect.header_line);
    // The table has a single column, so do not split its values at spaces.
    if (names.size() == 1 && separator == kWhitespace) dialect.separator = ',';
    // R's write.table gives no name to its quoted row numbers.
    if (first.text.starts_with('"') &&
        first.fields.size() == names.size() + 1 && first.fields[0] == "1") {
      names.insert(names.begin(), "");
    }
  }
  dialect.names.assign(names.begin(), names.end());

  if (separator == '\t' && !header && !hints.exact_tabs && !splitter.given &&
      TabsArePadding(Lines(lines).subspan(skipped))) {
    dialect.separator = kWhitespace;
  }
  FindDecimalMarks(lines, dialect);
  if (skipped == 0 && names.empty()) {
    CheckLeadingComments(comments, lines, dialect);
  }
  return dialect;
}

}  // namespace

bool Dialect::MayBeRow(std::string_view comment) const {
  if (comments || first_row.empty() || !IsWord(first_row[0]) ||
      comment.size() < 2 || absl::ascii_isspace(comment[1]) ||
      (absl::ascii_ispunct(comment[1]) && comment[1] != '_')) {
    return false;
  }
  Fields fields;
  return Split(comment.substr(1), separator, fields).ok() &&
         (ragged || fields.size() == first_row.size());
}

Dialect DetectDialect(const TextBlock& block, const DialectHints& hints) {
  Splitter splitter = {.comments = hints.comments.value_or(true)};
  if (!hints.separator.empty() &&
      !(hints.may_lack_separator && LacksSeparator(block, hints.separator))) {
    splitter.given = SplitCharacter(hints.separator);
  }
  if (splitter.given != kStandIn) return Detect(block, hints, splitter);
  Dialect dialect =
      Detect({Shorten(block.text, hints.separator), block.first_line}, hints,
             splitter);
  dialect.long_separator = hints.separator;
  return dialect;
}

}  // namespace aethergraph
