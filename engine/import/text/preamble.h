// Tells the titles, the header and the units of a text table from its data.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_PREAMBLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_PREAMBLE_H_

#include <cstddef>
#include <optional>

#include "engine/import/text/dialect.h"
#include "engine/import/text/first_lines.h"

namespace aethergraph::first_lines {

// The lines before the data.
struct Preamble {
  size_t lines = 0;              // How many lines there are.
  std::optional<size_t> header;  // The index of the header among them.
};

Preamble FindPreamble(Lines lines, const DialectHints& hints,
                      const Splitter& splitter);

}  // namespace aethergraph::first_lines

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_PREAMBLE_H_
