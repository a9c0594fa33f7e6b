// Parses lines of text into rows of cells. An import of text spends most of its
// time here.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_LINE_BLOCK_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_LINE_BLOCK_H_

#include <cstdint>
#include <memory>

#include "engine/import/text/dialect.h"
#include "engine/import/text/table.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// Returns the rows of `block`. A row's number is that of its line plus
// `row_offset`. `table` must outlive the result.
std::unique_ptr<Block> MakeLineBlock(TextBlock block, const TableInfo& table,
                                     std::shared_ptr<const Dialect> dialect,
                                     uint64_t row_offset);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_LINE_BLOCK_H_
