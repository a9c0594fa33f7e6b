#include "engine/import/text/cell.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Hexadecimal text, such as an address or a hash, is treated as a string id
// rather than a number.
bool IsHexadecimal(std::string_view text) {
  return absl::StartsWithIgnoreCase(text, "0x");
}

// Parses an int64 or uint64, optionally followed by ".0", without rounding it
// through a double.
std::optional<Integer> ExactInteger(std::string_view text) {
  absl::ConsumeSuffix(&text, ".0");
  if (int64_t value = 0; absl::SimpleAtoi(text, &value)) return value;
  if (uint64_t value = 0; absl::SimpleAtoi(text, &value)) return value;
  return std::nullopt;
}

// Converts `value` if it is a whole number small enough for a double to hold
// exactly. `cell` is what an error quotes.
absl::StatusOr<Integer> DoubleToInteger(double value, const Cell& cell) {
  constexpr double kLargestExact = 0x1p53;
  if (value != std::trunc(value) || std::isinf(value)) {
    return Invalid(Quote(ToText(cell)), " is not an integer");
  }
  if (std::abs(value) < kLargestExact) return static_cast<int64_t>(value);
  return Invalid(Quote(ToText(cell)), " is too large to read exactly");
}

absl::StatusOr<Integer> ParseInteger(std::string_view text) {
  if (const std::optional<Integer> exact = ExactInteger(text)) return *exact;
  text = absl::StripAsciiWhitespace(text);
  const size_t point = text.find('.');
  if (point <= 3 && text.substr(point) == ".000" && text[0] != '0') {
    return Invalid(Quote(text),
                   " is ambiguous: the point may be a thousands separator");
  }
  double value = 0;
  if (IsHexadecimal(text) || !absl::SimpleAtod(text, &value)) value = NAN;
  // Spreadsheets write 123456789012 as 1.23457E+11.
  if (const size_t exponent = text.find_first_of("eE");
      point < exponent && exponent < text.size() && std::abs(value) >= 1e11 &&
      std::abs(value) >= std::pow(10.0, exponent - 1)) {
    return Invalid(Quote(text),
                   " has lost its last digits, as in a spreadsheet");
  }
  return DoubleToInteger(value, text);
}

absl::StatusOr<double> ParseDouble(std::string_view text) {
  double value = 0;
  if (absl::SimpleAtod(text, &value)) return value;
  text = absl::StripAsciiWhitespace(text);
  if (IsMissing(text) || text == "NA") return NAN;
  if (absl::EqualsIgnoreCase(text, "true")) return 1;
  if (absl::EqualsIgnoreCase(text, "false")) return 0;
  if (const size_t comma = text.find(','); comma != std::string_view::npos) {
    std::string with_point(text);
    with_point[comma] = '.';
    if (absl::SimpleAtod(with_point, &value)) {
      const double size = std::abs(value);
      if (text.size() != comma + 4 || size < 1 || size >= 1000) return value;
      return Invalid(Quote(text),
                     " is ambiguous: the comma may be a thousands separator");
    }
  }
  return Invalid(Quote(text), " is not a number");
}

}  // namespace

bool IsNumber(std::string_view text) {
  double value = 0;
  return !IsHexadecimal(text) && absl::SimpleAtod(text, &value);
}

bool StartsWithDate(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' && text[7] == '-' &&
         absl::ascii_isdigit(text[0]) && absl::ascii_isdigit(text[9]);
}

bool StartsWithFormulaError(std::string_view text) {
  static constexpr std::array kErrors = {"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                         "#NUM!",   "#REF!", "#VALUE!"};
  return text.starts_with('#') &&
         std::ranges::any_of(kErrors, [&](const char* error) {
           return text.starts_with(error);
         });
}

bool IsMissing(const Cell& cell) {
  if (const auto* number = std::get_if<double>(&cell)) {
    return std::isnan(*number);
  }
  const auto* text = std::get_if<std::string_view>(&cell);
  return text != nullptr &&
         (text->empty() || *text == "\\N" || StartsWithFormulaError(*text));
}

bool IsWord(const Cell& cell) {
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return std::holds_alternative<absl::Time>(cell);
  if (text->empty() || absl::ascii_isalpha(text->front()) ||
      IsHexadecimal(*text)) {
    return true;
  }
  if (std::ranges::all_of(*text, absl::ascii_isdigit)) {
    return !ExactInteger(*text);
  }
  double value = 0;
  return !absl::SimpleAtod(*text, &value) || !std::isfinite(value);
}

std::string ToText(const Cell& cell) {
  return std::visit(absl::Overload{
                        [](absl::Time time) {
                          return absl::FormatTime(time, absl::UTCTimeZone());
                        },
                        [](double number) { return std::format("{}", number); },
                        [](auto other) { return absl::StrCat(other); },
                    },
                    cell);
}

absl::StatusOr<Integer> ToInteger(const Cell& cell) {
  if (const auto* number = std::get_if<int64_t>(&cell)) return *number;
  if (const auto* number = std::get_if<uint64_t>(&cell)) return *number;
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return ParseInteger(*text);
  }
  const auto* number = std::get_if<double>(&cell);
  return DoubleToInteger(number != nullptr ? *number : NAN, cell);
}

absl::StatusOr<double> ToDouble(const Cell& cell) {
  using Result = absl::StatusOr<double>;
  return std::visit(
      absl::Overload{
          [](std::string_view text) { return ParseDouble(text); },
          [&](absl::Time) {
            return Result(Invalid(ToText(cell), " is not a number"));
          },
          [](auto number) { return Result(static_cast<double>(number)); },
      },
      cell);
}

std::optional<absl::Time> ToInstant(const Cell& cell) {
  static constexpr std::array kFormats = {
      "%E4Y-%m-%dT%H:%M:%E*S", "%E4Y-%m-%dT%H:%M:%E*S%Ez", "%E4Y-%m-%d",
      "%E4Y-%m-%dT%H:%M",      "%E4Y-%m-%dT%H:%M%Ez",      "%E4Y%m%dT%H%M%E*S",
      "%E4Y%m%dT%H%M%E*S%Ez"};
  if (const auto* time = std::get_if<absl::Time>(&cell)) return *time;
  const auto* padded = std::get_if<std::string_view>(&cell);
  if (padded == nullptr) return std::nullopt;
  const std::string_view text = absl::StripAsciiWhitespace(*padded);
  if (!StartsWithDate(text) && text.find('T') != 8) return std::nullopt;
  std::string plain(absl::StripSuffix(text, " UTC"));
  if (plain.size() > 10 && plain[10] == ' ') plain[10] = 'T';
  std::erase(plain, ' ');
  std::ranges::replace(plain, ',', '.');
  // Try the format that matched last time first, since a column rarely mixes
  // formats.
  thread_local size_t format = 0;
  for (size_t i = 0; i < kFormats.size(); ++i) {
    if (absl::Time time;
        absl::ParseTime(kFormats[format], plain, &time, nullptr)) {
      return time;
    }
    format = (format + 1) % kFormats.size();
  }
  return std::nullopt;
}

}  // namespace aethergraph
