// Reads sparse matrices in Matrix Market's coordinate format (.mtx).

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_

#include <string_view>

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// Whether `text`, the start of a file, is a Matrix Market banner.
bool IsMatrixMarket(std::string_view text);

// Reads each entry as an edge from its row to its column. A matrix that is not
// square gives the two node types "row" and "column".
absl::Status ReadMatrixMarket(TextBlocks blocks, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_MATRIX_MARKET_H_
