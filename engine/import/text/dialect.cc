#include "engine/import/text/dialect.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/import/text/cell.h"

namespace aethergraph {
namespace {

constexpr size_t kSampleLines = 40;
constexpr size_t kMaxPreambleLines = 8;

struct Line {
  std::string_view text;
  uint64_t number;
  Fields fields;
};
using Lines = std::span<const Line>;

// Splits the first lines, as far as the hints say how.
struct Splitter {
  char SeparatorOf(std::string_view text) const {
    return given ? *given : DetectSeparator(text, comments);
  }

  // Returns a line's fields without padding, even inside quotes. A line that
  // cannot be split counts as one field here; the error is reported later, when
  // its row is read.
  Fields FieldsOf(std::string_view text, char separator) const {
    Fields fields;
    if (!Split(text, separator, fields, comments).ok()) return {text};
    for (std::string_view& field : fields) {
      field = absl::StripAsciiWhitespace(field);
    }
    return fields;
  }

  // Splits a possible header by its own separator, which may differ from the
  // data's.
  Fields NamesIn(std::string_view text) const {
    return FieldsOf(text, SeparatorOf(text));
  }

  std::optional<char> given = {};
  bool comments = true;
};

// Whether a field is a number or a date, and so not a column name. A trailing
// colon is ignored, since an adjacency list may have one after the source.
bool IsValue(std::string_view field) {
  return IsNumber(absl::StripSuffix(field, ":")) || StartsWithDate(field);
}

// The first lines of a table, without comments and blank lines.
struct Sample {
  std::vector<Line> lines;
  // The comments before the first of `lines`, without their fields.
  std::vector<Line> comments;
  char separator = kWhitespace;
};

// Collects up to kSampleLines lines, and picks the separator that most lines
// use. Lines with a single field do not count towards that.
Sample TakeSample(const TextBlock& block, const Splitter& splitter) {
  Sample sample = {.separator = splitter.given.value_or(kWhitespace)};
  const std::string blanks = std::string(",; \t") + sample.separator;
  std::map<char, size_t> votes;
  uint64_t next = block.first_line;
  for (const std::string_view raw : absl::StrSplit(block.text, '\n')) {
    const uint64_t number = next;
    next += 1 + std::ranges::count(raw, kQuotedBreak);
    const std::string_view text = absl::StripTrailingAsciiWhitespace(raw);
    const std::string_view bare = absl::StripLeadingAsciiWhitespace(text);
    if (splitter.comments && StartsComment(bare)) {
      if (sample.lines.empty()) sample.comments.push_back({bare, number, {}});
      continue;
    }
    if (text.find_first_not_of(blanks) == text.npos ||
        (number == 1 &&
         absl::StartsWithIgnoreCase(absl::StripPrefix(text, "\""), "sep="))) {
      continue;
    }
    if (sample.lines.size() < kSampleLines) {
      sample.lines.push_back({text, number, {}});
    }
    const char separator = splitter.SeparatorOf(text);
    if (splitter.FieldsOf(text, separator).size() > 1 &&
        ++votes[separator] >= votes[sample.separator]) {
      sample.separator = separator;
    }
    if (sample.lines.size() == kSampleLines && !votes.empty()) break;
  }
  for (Line& line : sample.lines) {
    line.fields = splitter.FieldsOf(line.text, sample.separator);
  }
  return sample;
}

// Whether `field` also appears in a line that differs from `except`. Node ids
// tend to recur, and a header's names do not.
bool AppearsElsewhere(std::string_view field, Lines lines, const Line& except) {
  return std::ranges::any_of(lines, [&](const Line& line) {
    return line.text != except.text &&
           std::ranges::contains(line.fields, field);
  });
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

// The lines before the data: titles, a header and units.
struct Preamble {
  size_t lines = 0;              // How many lines there are.
  std::optional<size_t> header;  // The index of the header among them.
};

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
