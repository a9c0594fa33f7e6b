#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_

#include <string_view>

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// By the start of the file.
bool IsMatrixMarket(std::string_view text);

// An entry is an edge from its row to its column.
absl::Status ReadMatrixMarket(TextBlocks blocks, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_
