// Reads an Open Graph Benchmark dataset in its raw layout, of CSV or .npz
// files, with its split. Only datasets that consist of a single graph are
// supported.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

// `path` is the dataset's directory, or its subdirectory "raw".
bool IsOgb(const Path& path);
absl::Status ReadOgb(const Path& path, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_
