// The first lines of a text table, from which its dialect is guessed.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_FIRST_LINES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_FIRST_LINES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/import/text/fields.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph::first_lines {

struct Line {
  std::string_view text;
  uint64_t number;
  Fields fields;
};

using Lines = std::span<const Line>;

// Splits lines as far as the hints say how.
struct Splitter {
  char SeparatorOf(std::string_view text) const {
    return given ? *given : DetectSeparator(text, comments);
  }
  // Returns a line's fields without padding, even inside quotes. A line that
  // cannot be split counts as one field here; the error is reported later, when
  // its row is read.
  Fields FieldsOf(std::string_view text, char separator) const;
  // Splits a possible header by its own separator, which may differ from the
  // data's.
  Fields NamesIn(std::string_view text) const {
    return FieldsOf(text, SeparatorOf(text));
  }

  std::optional<char> given = {};
  bool comments = true;
};

// The first lines of a table, without comments and blank lines.
struct Sample {
  std::vector<Line> lines;
  // The comments before the first of `lines`, without their fields.
  std::vector<Line> comments;
  char separator = kWhitespace;
};

// Collects a few dozen lines, and picks the separator that most of them use.
// Lines with a single field do not count towards that.
Sample TakeSample(const TextBlock& block, const Splitter& splitter);

// Whether `field` also appears in a line that differs from `except`. Node ids
// tend to recur, and a header's names do not.
bool AppearsElsewhere(std::string_view field, Lines lines, const Line& except);

}  // namespace aethergraph::first_lines

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_FIRST_LINES_H_
