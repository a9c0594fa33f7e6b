// The raw CSV layout of the Open Graph Benchmark's datasets of one graph.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

// `path` is the dataset's directory, or the one called raw inside it.
absl::Status ReadOgb(const Path& path, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_OGB_H_
