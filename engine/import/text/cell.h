// One value of a table, and the ways that other programs spell numbers and
// times.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_CELL_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_CELL_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace aethergraph {

// Empty text is a missing value. A uint64_t is past the range of int64_t.
using Cell =
    std::variant<std::string_view, int64_t, uint64_t, double, absl::Time>;
using Cells = std::span<const Cell>;

// Any int64 or uint64.
using Integer = __int128;

// Also true of "nan" and "inf".
bool IsNumber(std::string_view text);
// Whether it starts as 2024-01-31 does.
bool StartsWithDate(std::string_view text);
// Such as #N/A, which a spreadsheet writes for a failed formula.
bool StartsWithFormulaError(std::string_view text);

bool IsMissing(const Cell& cell);
// Text that is no finite number, or has more digits than an Integer.
bool IsWord(const Cell& cell);

std::string ToText(const Cell& cell);

// Also takes "3.0" and "3e0", which NumPy and pandas write for whole numbers.
absl::StatusOr<Integer> ToInteger(const Cell& cell);

// Also takes a decimal comma, and true and false. NaN if it is missing.
absl::StatusOr<double> ToDouble(const Cell& cell);

// From ISO 8601; without a zone, it is UTC.
std::optional<absl::Time> ToInstant(const Cell& cell);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_CELL_H_
