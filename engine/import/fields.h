// Cuts a line into fields, and reads numbers as other programs write them.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FIELDS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FIELDS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

using Fields = std::vector<std::string_view>;

// As a separator, a space stands for any run of spaces and tabs.
inline constexpr char kWhitespace = ' ';

// The first of semicolon, tab and comma that stands between fields of `line`,
// or else kWhitespace.
char DetectSeparator(std::string_view line);

// Fields come without their quotes and padding. Empty ones at the end are
// dropped, as is a comment: the rest of the line from a field that starts with
// # or %.
absl::Status Split(std::string_view line, char separator, Fields& fields);

bool IsNumber(std::string_view field);

// Also takes "3.0" and "3e0", which NumPy and pandas write for whole numbers.
absl::StatusOr<int64_t> ParseInteger(std::string_view field);

absl::StatusOr<float> ParseFloat(std::string_view field);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FIELDS_H_
