// Flattening merges a snapshot's base and changes into a new StaticGraph, as a
// checkpoint or a save needs.

#ifndef AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
#define AETHERGRAPH_ENGINE_STORE_FLATTEN_H_

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Returns the snapshot's graph with its changes merged in. Indexes and columns
// that have not changed are shared with the base. An edge type drops the
// attribute rows of its deleted edges once they number more than an eighth of
// its remaining edges.
absl::StatusOr<StaticGraph> Flatten(const Snapshot& snapshot);

// Returns the size in bytes of the MemoryBudget under which to flatten a graph
// that is about to be saved.
uint64_t MemoryToFlatten(const Snapshot& snapshot);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
