#include "engine/import/tables/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace aethergraph {
namespace {

using ValueKind = Value::Kind;

template <class T>
std::optional<T> ParseAll(std::string_view text) {
  T value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (stop != text.end() || error != std::errc()) return std::nullopt;
  return value;
}

// Parses such as "-12.75". With at most 15 digits, both those and the power of
// ten are exact doubles, so their quotient is rounded correctly.
std::optional<double> ParseShortDecimal(std::string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (text.size() < 2 || text.size() > 16) return std::nullopt;
  int64_t digits = 0;
  int64_t divisor = 0;  // This is zero until the point has been passed.
  for (const char c : text) {
    if (c == '.' && divisor == 0) {
      divisor = 1;
    } else if (c >= '0' && c <= '9') {
      digits = digits * 10 + (c - '0');
      divisor *= 10;
    } else {
      return std::nullopt;
    }
  }
  if (divisor == 0) return std::nullopt;
  const double size =
      static_cast<double>(digits) / static_cast<double>(divisor);
  return negative ? -size : size;
}

// Parses a number as programs write it, with a decimal point and no grouping.
std::optional<Value> ParsePlainNumber(std::string_view text) {
  if (const std::optional<double> real = ParseShortDecimal(text)) {
    return Value{ValueKind::kReal, *real};
  }
  const std::optional<double> real = ParseAll<double>(text);
  if (!real) return std::nullopt;
  if (std::isnan(*real)) return Value();
  const std::string_view digits = absl::StripPrefix(text, "-");
  if (!std::ranges::all_of(digits, absl::ascii_isdigit)) {
    return Value{ValueKind::kReal, *real};
  }
  if (const std::optional<int64_t> whole = ParseAll<int64_t>(text)) {
    const bool padded = digits.size() > 1 && digits[0] == '0';
    return Value{padded ? ValueKind::kCode : ValueKind::kInteger, *whole};
  }
  const std::optional<uint64_t> large = ParseAll<uint64_t>(text);
  return Value{ValueKind::kCode, large ? Cell(*large) : Cell(*real)};
}

// Parses such as "1.234,5", in which `decimal` is the comma, and the point must
// stand between groups of three digits.
std::optional<Value> ParseGrouped(std::string_view text, char decimal) {
  const char grouping = decimal == ',' ? '.' : ',';
  const std::string_view whole = text.substr(0, text.find(decimal));
  if (const size_t mark = whole.find(grouping); mark != whole.npos) {
    const std::string_view lead = absl::StripPrefix(whole.substr(0, mark), "-");
    if (lead.empty() || lead.size() > 3 || lead[0] == '0') return std::nullopt;
  }
  std::string plain;
  for (const std::string_view group : absl::StrSplit(whole, grouping)) {
    if (!plain.empty() && group.size() != 3) return std::nullopt;
    if (group.empty() && !whole.empty()) return std::nullopt;
    plain += group;
  }
  if (whole.size() < text.size()) {
    absl::StrAppend(&plain, ".", text.substr(whole.size() + 1));
  }
  return ParsePlainNumber(plain);
}

// Whether a plain number is such as "1.250", whose point may group thousands.
bool MayGroupByPoint(std::string_view text) {
  absl::ConsumePrefix(&text, "-");
  return text.size() > 4 && text.size() < 8 && text[text.size() - 4] == '.' &&
         text[0] != '0' && !text.contains('e') && !text.contains('E');
}

std::optional<Value> ParseNumber(std::string_view text, char decimal) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') {
    text.remove_prefix(1);
  }
  if (decimal != 0) return ParseGrouped(text, decimal);
  if (std::optional<Value> plain = ParsePlainNumber(text)) {
    if (plain->kind == ValueKind::kReal) {
      plain->mark = MayGroupByPoint(text) ? Value::Mark::kPointOrThousands
                                          : Value::Mark::kPoint;
    }
    return plain;
  }
  if (!text.contains(',')) return std::nullopt;
  std::optional<Value> decimal_comma = ParseGrouped(text, ',');
  const bool may_be_grouped = ParseGrouped(text, '.').has_value();
  // Without the key, a grouped number is refused even if it reads one way,
  // since then "1.250" in the same column might be grouped too.
  if (may_be_grouped || (decimal_comma && text.contains('.'))) {
    return Value{ValueKind::kTwoWays};
  }
  if (decimal_comma) decimal_comma->mark = Value::Mark::kComma;
  return decimal_comma;
}

}  // namespace

Value TypedValue(const Cell& cell) {
  if (std::holds_alternative<int64_t>(cell)) return {ValueKind::kInteger, cell};
  if (const auto* real = std::get_if<double>(&cell)) {
    return std::isnan(*real) ? Value() : Value{ValueKind::kReal, cell};
  }
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return {text->empty() ? ValueKind::kMissing : ValueKind::kWord};
  }
  return {std::holds_alternative<uint64_t>(cell) ? ValueKind::kCode
                                                 : ValueKind::kDate,
          cell};
}

Value ParseValue(const Cell& cell, char decimal) {
  const auto* spelled = std::get_if<std::string_view>(&cell);
  if (spelled == nullptr) return TypedValue(cell);
  const std::string_view text = absl::StripAsciiWhitespace(*spelled);
  if (text.empty()) return {};
  if (const std::optional<Value> number = ParseNumber(text, decimal)) {
    return *number;
  }
  if (IsMissing(text) || text == "NA") return {};
  if (const bool yes = absl::EqualsIgnoreCase(text, "true");
      yes || absl::EqualsIgnoreCase(text, "false")) {
    return {ValueKind::kBool, int64_t{yes}};
  }
  if (!absl::ascii_isdigit(text[0])) return {ValueKind::kWord};
  const std::optional<absl::Time> instant = ToInstant(text);
  return instant ? Value{ValueKind::kDate, *instant} : Value{ValueKind::kWord};
}

uint64_t Tally::present() const {
  return absl::c_accumulate(counts_, uint64_t{0}) -
         (*this)[ValueKind::kMissing];
}

uint64_t Tally::numbers() const {
  return (*this)[ValueKind::kInteger] + (*this)[ValueKind::kReal] +
         (*this)[ValueKind::kCode] + (*this)[ValueKind::kTwoWays];
}

void Tally::Add(const Tally& other) {
  for (size_t i = 0; i < counts_.size(); ++i) {
    counts_[i] += other.counts_[i];
    firsts_[i].Offer(other.firsts_[i]);
  }
}

}  // namespace aethergraph
