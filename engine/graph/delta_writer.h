// Applies a batch of insertions or deletions to one direction of an edge type.
//
// The batch is sorted and applied row by row, a block of rows at a time. As in
// the sampler, each pass over a block prefetches what the next will read.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_
#define AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/delta.h"
#include "engine/memory/arena.h"

namespace aethergraph {

// An edge to insert or delete. For out-edges `row` is its source, and for
// in-edges its destination.
struct EdgeChange {
  NodeId row;
  NodeId neighbor;
  uint32_t index;  // The edge's index in the batch.
};

// Returns the edges (rows[i], neighbors[i]), sorted by row, then neighbor, then
// index, which is the order that DeltaWriter needs.
std::vector<EdgeChange> SortedChanges(std::span<const int64_t> rows,
                                      std::span<const int64_t> neighbors);

// Changes a Delta. Only the arena's writer thread may use it. An error means
// that the base is damaged, and leaves the delta unusable.
class DeltaWriter {
 public:
  DeltaWriter(const Csr& base, Delta& delta, EntryKind kind, Arena& arena)
      : base_(base), delta_(delta), kind_(kind), arena_(arena) {}

  // Inserts the edges, and returns how many were inserted. If the edge type is
  // not timed, a pair that already exists, or that came earlier in the batch,
  // is skipped. The edge with index i gets the id `first_id + i`, unless
  // entries are bare, and the time times[i], if they are timed.
  absl::StatusOr<uint64_t> Insert(std::span<const EdgeChange> changes,
                                  uint64_t first_id,
                                  std::span<const int64_t> times);

  // Deletes all the edges between each pair, and returns how many there were.
  absl::StatusOr<uint64_t> Delete(std::span<const EdgeChange> changes);

 private:
  // Calls `change(adjacency, row, changes of that row)` for each row that has
  // changes. The callback may replace the roots of the row's trees, which are
  // then stored in the delta.
  absl::Status ForEachRow(std::span<const EdgeChange> changes,
                          const auto& change);

  const Csr& base_;
  Delta& delta_;
  const EntryKind kind_;
  Arena& arena_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_
