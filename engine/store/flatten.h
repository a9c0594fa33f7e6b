// Flattening merges a snapshot's base and changes into a new StaticGraph, as a
// checkpoint or a save needs.

#ifndef AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
#define AETHERGRAPH_ENGINE_STORE_FLATTEN_H_

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// When flattening drops the attribute rows of a type's deleted edges.
enum class DropRows : uint8_t {
  kIfMany,  // Once they number more than an eighth of its remaining edges.
  kAlways,  // The result then has no byte of anything that was deleted.
};

// Returns the snapshot's graph with its changes merged in. Indexes and columns
// that have not changed are shared with the base.
absl::StatusOr<StaticGraph> Flatten(const Snapshot& snapshot,
                                    DropRows drop = DropRows::kIfMany);

// Returns the current rows of a node attribute, as one array.
absl::StatusOr<Array> CurrentRows(const Snapshot& snapshot, ColumnId column);

// Returns the size in bytes of the MemoryBudget under which to flatten a graph
// that is about to be saved.
uint64_t MemoryToFlatten(const Snapshot& snapshot);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_FLATTEN_H_
