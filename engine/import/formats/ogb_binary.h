// Reads the Open Graph Benchmark's binary layout, in which ogbn-papers100M
// comes: a folder "raw" of .npz files.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_BINARY_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_BINARY_H_

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

bool IsBinaryOgb(const Path& raw);

absl::Status ReadBinaryOgb(const Path& raw, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_BINARY_H_
