// Works out, from the first lines of a text table, what separates its fields
// and which lines are not data. docs/importing.md has the rules.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/import/text/fields.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

enum class Header : uint8_t { kAuto, kYes, kNo };

struct DialectHints {
  Header header = Header::kAuto;
  // Whether the names are ones that only a header would have.
  bool (*is_header)(const Fields&) = [](const Fields&) { return false; };
  // Two tabs in a row have an empty field between them, even among numbers.
  bool exact_tabs = false;
  // A line of only separators is a row, with no cells.
  bool empty_rows = false;
};

struct Dialect {
  char separator = kWhitespace;
  std::vector<std::string> names;  // Empty if there is no header.
  // Whether other numbers show that the comma of 1,250, or the point of 1.000,
  // is a decimal one.
  bool decimal_comma = false;
  bool decimal_point = false;
  bool empty_rows = false;
  std::string header_line;
  uint64_t first_line = 0;  // Of the data. Zero if the block has only comments.
  std::vector<std::string> first_row;
  std::vector<std::string> notes;  // On the lines that were left out.
};

Dialect DetectDialect(const TextBlock& block, const DialectHints& hints);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_DIALECT_H_
