#include "engine/import/text/fields.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "engine/base/status.h"
#include "engine/import/text/cell.h"

namespace aethergraph {
namespace {

bool Separates(char c, char separator) {
  return c == separator || (separator == kWhitespace && c == '\t');
}

// Whether `rest`, the remainder of a line after the field `before`, is a
// comment. "# a note" is one, and so is any # or % that follows a number. Ids
// such as "#python" and "Flat #4" are not.
bool IsTrailingComment(std::string_view before, std::string_view rest) {
  return StartsComment(rest) &&
         (rest.size() == 1 || absl::ascii_isspace(rest[1]) || IsNumber(before));
}

// Whether `field` is a time of day that directly follows `date`. The two form
// one field, as in "2024-01-31 09:30", even where spaces separate fields.
bool ContinuesDate(std::string_view date, std::string_view field) {
  return date.size() == 10 && StartsWithDate(date) && field.size() >= 5 &&
         field[2] == ':' && field.data() == date.data() + date.size() + 1;
}

}  // namespace

absl::Status CheckSeparator(std::string_view separator) {
  if (std::ranges::none_of(separator, absl::ascii_isalnum) &&
      separator.find_first_of("\"\n\r\v") == std::string_view::npos) {
    return absl::OkStatus();
  }
  return Invalid(Quote(separator),
                 " cannot be a separator: it has a letter, a digit, a quote "
                 "or a line break");
}

char SplitCharacter(std::string_view separator) {
  return separator.size() == 1 && !StartsComment(separator) ? separator[0]
                                                            : kStandIn;
}

std::string Shorten(std::string_view lines, std::string_view separator) {
  std::string result;
  result.reserve(lines.size());
  bool starts_field = true;
  for (size_t i = 0; i < lines.size();) {
    const char c = lines[i];
    if (c == separator[0] && lines.substr(i).starts_with(separator)) {
      result += kStandIn;
      i += separator.size();
      starts_field = true;
    } else if (c == '"' && starts_field) {
      const std::string_view rest = lines.substr(i, lines.find('\n', i) - i);
      const std::string_view quoted = rest.substr(0, QuotedLength(rest));
      result += quoted;
      i += quoted.size();
      starts_field = false;
    } else {
      result += c;
      ++i;
      starts_field = c == '\n' || (c == ' ' && starts_field);
    }
  }
  return result;
}

char DetectSeparator(std::string_view line, bool comments) {
  // Ignore the dictionary of attributes that NetworkX writes after an edge.
  line = line.substr(0, line.find(" {"));
  Fields fields;
  // If the line starts with two numbers separated by whitespace, later commas
  // and semicolons are not separators.
  const bool is_spaced = Split(line, kWhitespace, fields, comments).ok() &&
                         fields.size() > 1 && IsNumber(fields[0]) &&
                         IsNumber(fields[1]);
  for (const char separator : {'\t', ';', ','}) {
    if (is_spaced && separator != '\t') continue;
    if (Split(line, separator, fields, comments).ok() && fields.size() > 1 &&
        !fields[0].ends_with(',') && !fields[0].ends_with(';')) {
      return separator;
    }
  }
  return kWhitespace;
}

bool StartsComment(std::string_view text) {
  return text.starts_with('%') ||
         (text.starts_with('#') && !StartsWithFormulaError(text));
}

size_t QuotedLength(std::string_view text) {
  size_t end = 0;
  do {
    end = text.find('"', end + 1);
    if (end == std::string_view::npos) return end;
    ++end;
  } while (end < text.size() && text[end] == '"');
  return end;
}

absl::Status Split(std::string_view line, char separator, Fields& fields,
                   bool comments) {
  fields.clear();
  line = absl::StripTrailingAsciiWhitespace(line);
  const auto is_padding = [&](char c) {
    return (c == ' ' || c == '\t') &&
           (separator == kWhitespace || c != separator);
  };
  while (true) {
    while (!line.empty() && is_padding(line.front())) line.remove_prefix(1);
    if (line.empty()) break;
    const std::string_view before = fields.size() > 1 ? fields.back() : "";
    if (comments && (fields.empty() ? StartsComment(line)
                                    : IsTrailingComment(before, line))) {
      break;
    }
    size_t end = line.front() == '"' ? QuotedLength(line) : 0;
    if (end == std::string_view::npos) return Invalid("a quote is not closed");
    // Whether a comment starts at `end`. If the separator is not whitespace, an
    // unquoted field that starts with a letter has none: "Flat # 4" is one id.
    const auto at_comment = [&] {
      return line[end] == '#' && comments && end > 0 && line[end - 1] == ' ' &&
             (separator == kWhitespace || line[0] == '"' ||
              !absl::ascii_isalpha(line[0])) &&
             IsTrailingComment(line.substr(0, end), line.substr(end));
    };
    while (end < line.size() && !Separates(line[end], separator) &&
           !at_comment()) {
      ++end;
    }
    std::string_view field =
        absl::StripTrailingAsciiWhitespace(line.substr(0, end));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"') {
      field = field.substr(1, field.size() - 2);
    }
    if (separator == kWhitespace && !fields.empty() &&
        ContinuesDate(fields.back(), field)) {
      fields.back() = {fields.back().begin(), field.end()};
    } else {
      fields.push_back(field);
    }
    if (end == line.size() || at_comment()) break;
    line.remove_prefix(end + 1);
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return absl::OkStatus();
}

}  // namespace aethergraph
