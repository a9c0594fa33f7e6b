#ifndef AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
#define AETHERGRAPH_ENGINE_STORE_FLATTEN_H_

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// The same graph with the changes merged in. What has not changed is shared.
// An edge type loses the attribute rows of its deleted edges once they are more
// than an eighth as many as its edges.
absl::StatusOr<StaticGraph> Flatten(const Snapshot& snapshot);

// The MemoryBudget for flattening a graph that is to be saved.
uint64_t MemoryToFlatten(const Snapshot& snapshot);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
