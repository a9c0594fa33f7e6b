#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_TIME_COLUMN_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_TIME_COLUMN_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/text/cell.h"

namespace aethergraph {

// Collects the times of one block as int64. Integers are stored unchanged.
// Dates are stored as a count of units since 1970. A unit is identified by its
// `digits`, the number of decimal places of a second: 0 for seconds, 3 for
// milliseconds, 6 for microseconds and 9 for nanoseconds. If the unit is given
// and any number has a fraction, all the numbers are seconds, and are stored in
// that unit too.
class TimeColumn {
 public:
  // The value of digits() when the times are integers and not dates.
  static constexpr int kIntegers = -1;
  // Is added to digits() when the times are seconds with fractions. The highest
  // digits() of a column's blocks is thus the one to Rescale the others to.
  static constexpr int kFractions = 30;

  // If `digits` is given, dates are rounded down to that unit. Otherwise the
  // unit is the coarsest one that loses no precision.
  explicit TimeColumn(std::optional<int> digits)
      : unit_(digits), digits_(digits.value_or(0)) {}

  absl::Status Add(const Cell& cell);

  const std::vector<int64_t>& values() const { return values_; }
  int digits() const { return digits_; }

 private:
  absl::Status AddNumber(const Cell& cell);

  const std::optional<int> unit_;  // Set if the caller chose the unit.
  int digits_;
  std::vector<int64_t> values_;
};

// Converts `times` in place to a unit that is at least as fine. Fails on
// overflow, or if integers would have to become dates.
absl::Status Rescale(std::span<int64_t> times, int from_digits, int to_digits);

// Returns a name such as "milliseconds".
std::string_view UnitName(int digits);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TIME_COLUMN_H_
