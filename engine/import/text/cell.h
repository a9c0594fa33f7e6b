// A cell is one value of an input table. These functions parse cells, and
// accept the ways in which other programs write numbers and times.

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

// Empty text is a missing value. The uint64_t alternative is used only for
// values above INT64_MAX.
using Cell =
    std::variant<std::string_view, int64_t, uint64_t, double, absl::Time>;
using Cells = std::span<const Cell>;

// An integer wide enough for any int64 or uint64.
using Integer = __int128;

// Whether `text` is a decimal number, "nan" or "inf".
bool IsNumber(std::string_view text);
// Whether `text` starts with something shaped like 2024-01-31.
bool StartsWithDate(std::string_view text);
// Whether `text` starts with what a spreadsheet writes for a failed formula,
// such as #N/A.
bool StartsWithFormulaError(std::string_view text);

// Whether the cell is empty, NaN, \N (SQL's null) or a formula error.
bool IsMissing(const Cell& cell);
// Whether the cell is a word, meaning that it cannot be read as a finite
// number. Times, hexadecimal numbers and runs of digits too long for a uint64
// count as words.
bool IsWord(const Cell& cell);

std::string ToText(const Cell& cell);

// Converts a cell to an exact integer. Also accepts "3.0" and "3e0", which
// NumPy and pandas write for whole numbers.
absl::StatusOr<Integer> ToInteger(const Cell& cell);

// Converts a cell to a double, or to NaN if it is missing. Also accepts a
// decimal comma, "true" and "false".
absl::StatusOr<double> ToDouble(const Cell& cell);

// Converts a time cell or ISO 8601 text to a time, and returns nullopt for
// anything else. Text without a time zone is read as UTC.
std::optional<absl::Time> ToInstant(const Cell& cell);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_CELL_H_
