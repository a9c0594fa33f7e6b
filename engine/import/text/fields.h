// Cuts a line of text into fields.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace aethergraph {

using Fields = std::vector<std::string_view>;

// As a separator, a space stands for any run of spaces and tabs.
inline constexpr char kWhitespace = ' ';

// Stands for a separator that Split cannot take as it is; see Shorten.
inline constexpr char kStandIn = '\x1f';

// Fails if `separator` cannot separate fields, as a digit or a quote cannot.
absl::Status CheckSeparator(std::string_view separator);

// Returns the character that Split takes for a separator that the user gave.
// That is kStandIn for one such as "::" or "#".
char SplitCharacter(std::string_view separator);

// Returns `lines` with kStandIn for each `separator` outside of quoted fields.
std::string Shorten(std::string_view lines, std::string_view separator);

// Tries tab, semicolon and comma in that order, and returns the first that
// separates fields of `line`. Returns kWhitespace if none does.
char DetectSeparator(std::string_view line, bool comments = true);

// Whether `text` starts with # or %. A formula error such as #N/A is not a
// comment.
bool StartsComment(std::string_view text);

// Returns the length, with its quotes, of the quoted field that `text` starts
// with, or npos if it is not closed. Inside the field, "" stands for a quote.
size_t QuotedLength(std::string_view text);

// Sets `fields` to the fields of `line`, without their outer quotes and the
// whitespace outside of those. Drops empty fields at the end, and a comment
// unless `comments` is false.
absl::Status Split(std::string_view line, char separator, Fields& fields,
                   bool comments = true);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_FIELDS_H_
