// Works out, from the first lines of a text table, what separates its fields
// and which lines are not data. docs/importing.md has the rules.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/import/text/fields.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// Whether a table has a header line. kAuto guesses from its contents.
enum class Header : uint8_t { kAuto, kYes, kNo };

// What the caller knows about a table before it is read.
struct DialectHints {
  Header header = Header::kAuto;
  // Returns whether a line's fields are names that only a header would have.
  std::function<bool(const Fields&)> is_header = [](const Fields&) {
    return false;
  };
  // If set, two tabs in a row always enclose an empty field. Otherwise, tabs
  // that merely align columns of numbers count as one separator.
  bool exact_tabs = false;
  // If set, a line of only separators is a row with no cells, instead of being
  // skipped.
  bool empty_rows = false;
  // What separates the fields, such as "|" or "::". If empty, it is detected.
  std::string separator = {};
  // If set, `separator` may be meant for other files, and gives way to
  // detection if this file's first lines lack it.
  bool may_lack_separator = false;
  // Whether # and % start comments. If unset they do, but a comment that could
  // also be a row is an error.
  std::optional<bool> comments = {};
  // Whether rows differ in their number of fields, as in an adjacency list.
  bool ragged = false;
};

// How a text table is written.
struct Dialect {
  // Whether `comment`, a whole line, could also be a row whose first id starts
  // with # or %, such as "#python,#java".
  bool MayBeRow(std::string_view comment) const;

  char separator = kWhitespace;
  // If `separator` is kStandIn, this is the text that it stands for.
  std::string long_separator;
  // A mark such as "|" that may be the real separator. If there is one, the
  // user must say which is.
  std::string_view rival_separator;
  std::optional<bool> comments;  // Copied from DialectHints.
  bool ragged = false;           // Copied from DialectHints.
  // The column names. Empty if there is no header.
  std::vector<std::string> names;
  // Whether the first lines show that the comma in "1,250", or the point in
  // "1.000", is a decimal mark and not a thousands separator.
  bool decimal_comma = false;
  bool decimal_point = false;
  bool empty_rows = false;  // Copied from DialectHints.
  std::string header_line;  // The header's text, so that repeats are skipped.
  // The number of the line where the data starts, or 0 if the block has only
  // comments and blank lines.
  uint64_t first_line = 0;
  std::vector<std::string> first_row;  // The fields of the first data line.
  // The fields of the first few data lines.
  std::vector<std::vector<std::string>> sample;
  std::vector<std::string> notes;  // Messages for the user about skipped lines.
};

// Guesses the dialect from the first lines of `block`.
Dialect DetectDialect(const TextBlock& block, const DialectHints& hints);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_
