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

// The times of one block as int64. Integers stay as they are. Dates count from
// 1970 in a unit that is known by its digits after the second: 0, 3, 6 or 9.
class TimeColumn {
 public:
  static constexpr int kIntegers = -1;

  // Dates are rounded down to `digits`. Without that, the unit is the coarsest
  // that loses nothing.
  explicit TimeColumn(std::optional<int> digits)
      : fixed_(digits.has_value()), digits_(digits.value_or(0)) {}

  absl::Status Add(const Cell& cell);

  const std::vector<int64_t>& values() const { return values_; }
  int digits() const { return digits_; }

 private:
  const bool fixed_;
  int digits_;
  std::vector<int64_t> values_;
};

// To a finer unit. Refuses to mix integers and dates.
absl::Status Rescale(std::span<int64_t> times, int from_digits, int to_digits);

std::string_view UnitName(int digits);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TIME_COLUMN_H_
