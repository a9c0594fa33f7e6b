#include "engine/import/text/time_column.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/numbers.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr std::array<int64_t, 4> kPowers = {1, 1'000, 1'000'000, 1'000'000'000};

absl::Status DateOutOfRange(int digits) {
  return Invalid("a date is too far from 1970 to count in ", UnitName(digits),
                 "; choose a coarser --time-unit");
}

absl::Status MixedTimesError() {
  return Invalid("some times are integers and some are dates");
}

// A number of seconds in some unit, rounded down.
struct Scaled {
  Integer value;
  bool has_fraction;  // Whether the seconds were not whole.
};

// Scales decimal text digit by digit, since a double is off by up to 120 ns
// today. Returns nullopt if `cell` is no decimal number of a time's size.
std::optional<Scaled> ScaleSeconds(const Cell& cell, int digits) {
  if (!(std::abs(ToDouble(cell).value_or(NAN)) < 1e19)) return std::nullopt;
  const std::string text = ToText(cell);
  const size_t mark = text.find_first_of("eE");
  int32_t exponent = 0;
  if (IsWord(cell) && !text.contains(',')) return std::nullopt;
  if (mark != text.npos &&
      (!absl::SimpleAtoi(text.substr(mark + 1), &exponent) || exponent > 400)) {
    return std::nullopt;
  }
  std::string number = text.substr(0, mark);
  const bool negative = number.contains('-');
  std::erase_if(number,
                [](char c) { return c == '-' || c == '+' || c == ' '; });
  const size_t point = std::min(number.find_first_of(".,"), number.size());
  number.erase(point, 1);
  const int64_t whole_digits = static_cast<int64_t>(point) + exponent;
  const int64_t kept_digits = whole_digits + digits;
  Scaled scaled = {0, false};
  bool is_rounded = false;
  for (int64_t i = 0; i < std::max<int64_t>(std::ssize(number), kept_digits);
       ++i) {
    const int digit = i < std::ssize(number) ? number[i] - '0' : 0;
    if (i < kept_digits) scaled.value = scaled.value * 10 + digit;
    scaled.has_fraction |= digit != 0 && i >= whole_digits;
    is_rounded |= digit != 0 && i >= kept_digits;
  }
  if (negative) scaled.value = -scaled.value - (is_rounded ? 1 : 0);
  return scaled;
}

}  // namespace

absl::Status TimeColumn::AddNumber(const Cell& cell) {
  const bool in_seconds = digits_ >= kFractions;
  if (!values_.empty() && digits_ != kIntegers && !in_seconds &&
      ToDouble(cell).ok() && !IsMissing(cell)) {
    return MixedTimesError();
  }
  if (unit_ && (in_seconds || !std::holds_alternative<int64_t>(cell))) {
    const std::optional<Scaled> scaled = ScaleSeconds(cell, *unit_);
    if (scaled && (in_seconds || scaled->has_fraction)) {
      if (scaled->value < INT64_MIN || scaled->value > INT64_MAX) {
        return DateOutOfRange(*unit_);
      }
      if (!in_seconds) {
        AG_RETURN_IF_ERROR(Rescale(values_, kIntegers, kFractions + *unit_));
      }
      digits_ = kFractions + *unit_;
      values_.push_back(static_cast<int64_t>(scaled->value));
      return absl::OkStatus();
    }
  }
  const absl::StatusOr<Integer> value = ToInteger(cell);
  if (!value.ok()) {
    if (ScaleSeconds(cell, 0).value_or(Scaled()).has_fraction) {
      return Invalid(Quote(ToText(cell)),
                     " is not an integer; if it is in seconds, choose a unit "
                     "to store it in with --time-unit");
    }
    if (!IsWord(cell)) return value.status();
    return Invalid(Quote(ToText(cell)),
                   " is neither an integer nor an ISO 8601 time, such as "
                   "2024-01-31T09:30:00Z");
  }
  if (*value > INT64_MAX || in_seconds) {
    return Invalid(ToText(cell), " is too large for an int64");
  }
  digits_ = kIntegers;
  values_.push_back(static_cast<int64_t>(*value));
  return absl::OkStatus();
}

absl::Status TimeColumn::Add(const Cell& cell) {
  const std::optional<absl::Time> instant = ToInstant(cell);
  if (!instant) return AddNumber(cell);
  if (digits_ == kIntegers || digits_ >= kFractions) return MixedTimesError();
  const timespec time = absl::ToTimespec(*instant);
  while (!unit_ && time.tv_nsec % kPowers[3 - digits_ / 3] != 0) {
    AG_RETURN_IF_ERROR(Rescale(values_, digits_, digits_ + 3));
    digits_ += 3;
  }
  const Integer value = Integer{time.tv_sec} * kPowers[digits_ / 3] +
                        time.tv_nsec / kPowers[3 - digits_ / 3];
  if (value < INT64_MIN || value > INT64_MAX) return DateOutOfRange(digits_);
  values_.push_back(static_cast<int64_t>(value));
  return absl::OkStatus();
}

absl::Status Rescale(std::span<int64_t> times, int from_digits, int to_digits) {
  if (from_digits == to_digits) return absl::OkStatus();
  const bool to_fractions = to_digits >= TimeColumn::kFractions;
  if ((from_digits == TimeColumn::kIntegers) != to_fractions) {
    return MixedTimesError();
  }
  if (to_fractions) from_digits = TimeColumn::kFractions;
  for (int64_t& time : times) {
    if (__builtin_mul_overflow(time, kPowers[(to_digits - from_digits) / 3],
                               &time)) {
      return DateOutOfRange(to_digits);
    }
  }
  return absl::OkStatus();
}

std::string_view UnitName(int digits) {
  constexpr std::array kNames = {"seconds", "milliseconds", "microseconds",
                                 "nanoseconds"};
  return kNames[digits % TimeColumn::kFractions / 3];
}

}  // namespace aethergraph
