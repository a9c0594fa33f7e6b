#include "engine/import/fields.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

bool Separates(char c, char separator) {
  return c == separator || (separator == kWhitespace && c == '\t');
}

// What a spreadsheet writes for a failed formula is a bad value, not a comment.
bool StartsComment(std::string_view text) {
  static constexpr std::array kErrors = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                         "#NUM!",   "#REF!", "#VALUE!"};
  if (text.front() != '#') return text.front() == '%';
  return std::ranges::none_of(
      kErrors, [&](const char* error) { return text.starts_with(error); });
}

// The length of the quoted field that `text` starts with; "" inside is a quote.
absl::StatusOr<size_t> QuotedLength(std::string_view text) {
  size_t end = 0;
  do {
    end = text.find('"', end + 1);
    if (end == std::string_view::npos) return Invalid("a quote is not closed");
    ++end;
  } while (end < text.size() && text[end] == '"');
  return end;
}

}  // namespace

char DetectSeparator(std::string_view line) {
  Fields fields;
  // Two bare numbers settle it, whatever punctuation comes after them.
  const bool is_spaced = Split(line, kWhitespace, fields).ok() &&
                         fields.size() > 1 && IsNumber(fields[0]) &&
                         IsNumber(fields[1]);
  for (const char separator : {';', '\t', ','}) {
    if (is_spaced && separator != '\t') continue;
    if (Split(line, separator, fields).ok() && fields.size() > 1 &&
        !fields[0].ends_with(',')) {
      return separator;
    }
  }
  return kWhitespace;
}

absl::Status Split(std::string_view line, char separator, Fields& fields) {
  fields.clear();
  const auto is_padding = [&](char c) {
    return (c == ' ' || c == '\t') &&
           (separator == kWhitespace || c != separator);
  };
  while (true) {
    while (!line.empty() && is_padding(line.front())) line.remove_prefix(1);
    if (line.empty() || StartsComment(line)) break;
    size_t end = 0;
    if (line.front() == '"') {
      AG_ASSIGN_OR_RETURN(end, QuotedLength(line));
    }
    const auto at_comment = [&] {
      return line[end] == '#' && end > 0 && line[end - 1] == ' ';
    };
    while (end < line.size() && !Separates(line[end], separator) &&
           !at_comment()) {
      ++end;
    }
    std::string_view field =
        absl::StripTrailingAsciiWhitespace(line.substr(0, end));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"') {
      field = absl::StripAsciiWhitespace(field.substr(1, field.size() - 2));
    }
    fields.push_back(field);
    if (end == line.size() || at_comment()) break;
    line.remove_prefix(end + 1);
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return absl::OkStatus();
}

bool IsNumber(std::string_view field) {
  double value = 0;
  return absl::SimpleAtod(field, &value);
}

absl::StatusOr<int64_t> ParseInteger(std::string_view field) {
  if (int64_t value = 0; absl::SimpleAtoi(field, &value)) return value;
  if (const size_t point = field.find('.');
      point <= 3 && field.substr(point) == ".000" && field[0] != '0') {
    return Invalid(Quote(field),
                   " is ambiguous: the point may be a thousands separator");
  }
  constexpr double kLargestExact = 0x1p53;
  double value = 0;
  if (!absl::SimpleAtod(field, &value) || value != std::trunc(value)) {
    return Invalid(Quote(field), " is not an integer");
  }
  if (std::abs(value) >= kLargestExact) {
    return Invalid(Quote(field), " is too large to read exactly");
  }
  return static_cast<int64_t>(value);
}

absl::StatusOr<float> ParseFloat(std::string_view field) {
  std::string with_point;
  if (const size_t comma = field.find(','); comma != std::string_view::npos) {
    if (comma <= 3 && field.size() == comma + 4 && field[0] != '0') {
      return Invalid(Quote(field),
                     " is ambiguous: the comma may be a thousands separator");
    }
    with_point = field;
    with_point[comma] = '.';
  }
  if (float value = 0;
      absl::SimpleAtof(with_point.empty() ? field : with_point, &value) &&
      std::isfinite(value)) {
    return value;
  }
  return Invalid(Quote(field), " is not a finite number");
}

}  // namespace aethergraph
