#include "engine/import/text/time_column.h"

#include <array>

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

}  // namespace

absl::Status TimeColumn::Add(const Cell& cell) {
  const std::optional<absl::Time> instant = ToInstant(cell);
  if (!instant) {
    const absl::StatusOr<Integer> value = ToInteger(cell);
    if (!value.ok() && IsWord(cell)) {
      return Invalid(Quote(ToText(cell)),
                     " is neither an integer nor an ISO 8601 time, such as "
                     "2024-01-31T09:30:00Z");
    }
    AG_RETURN_IF_ERROR(value.status());
    if (*value > INT64_MAX) {
      return Invalid(ToText(cell), " is too large for an int64");
    }
    if (!values_.empty() && digits_ != kIntegers) return MixedTimesError();
    digits_ = kIntegers;
    values_.push_back(static_cast<int64_t>(*value));
    return absl::OkStatus();
  }
  if (digits_ == kIntegers) return MixedTimesError();
  const timespec time = absl::ToTimespec(*instant);
  while (!fixed_ && time.tv_nsec % kPowers[3 - digits_ / 3] != 0) {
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
  if (from_digits == TimeColumn::kIntegers) return MixedTimesError();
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
  return kNames[digits / 3];
}

}  // namespace aethergraph
