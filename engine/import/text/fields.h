// Cuts a line of text into fields.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace aethergraph {

using Fields = std::vector<std::string_view>;

// As a separator, a space stands for any run of spaces and tabs.
inline constexpr char kWhitespace = ' ';

// The first of tab, semicolon and comma that stands between fields of `line`,
// or else kWhitespace.
char DetectSeparator(std::string_view line);

// Whether it starts with # or %, as a comment does.
bool StartsComment(std::string_view text);

// The length of the quoted field that `text` starts with, or npos if it is not
// closed. Inside, "" is a quote.
size_t QuotedLength(std::string_view text);

// Fields come without their outer quotes and padding. Empty ones at the end are
// dropped, as is a comment.
absl::Status Split(std::string_view line, char separator, Fields& fields);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_
