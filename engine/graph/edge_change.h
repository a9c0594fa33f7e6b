// The edges of a batch, in the order in which they are applied to an index.

#ifndef AETHERGRAPH_ENGINE_GRAPH_EDGE_CHANGE_H_
#define AETHERGRAPH_ENGINE_GRAPH_EDGE_CHANGE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/graph/schema.h"

namespace aethergraph {

// An edge to insert or delete. For out-edges `row` is its source, and for
// in-edges its destination.
struct EdgeChange {
  auto operator<=>(const EdgeChange&) const = default;

  NodeId row;
  NodeId neighbor;
  uint32_t index;  // The edge's index in the batch.
};

// Returns the edges (rows[i], neighbors[i]), sorted by row, then neighbor, then
// index, which is the order that DeltaWriter needs.
std::vector<EdgeChange> SortedChanges(std::span<const int64_t> rows,
                                      std::span<const int64_t> neighbors);

// Returns how many of the leading changes belong to the same row.
inline size_t RunLength(std::span<const EdgeChange> changes) {
  size_t length = 0;
  while (length < changes.size() && changes[length].row == changes[0].row) {
    ++length;
  }
  return length;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_EDGE_CHANGE_H_
