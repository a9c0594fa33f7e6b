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

// An edge of a batch, as one direction sees it.
struct EdgeChange {
  NodeId row;
  NodeId neighbor;
  uint32_t index;  // In the batch.
};

// By row, then neighbor, then index.
std::vector<EdgeChange> SortedChanges(std::span<const int64_t> rows,
                                      std::span<const int64_t> neighbors);

// For the arena's one writer. An error means that the base is damaged, and
// leaves the delta unusable.
class DeltaWriter {
 public:
  DeltaWriter(const Csr& base, Delta& delta, EntryKind kind, Arena& arena)
      : base_(base), delta_(delta), kind_(kind), arena_(arena) {}

  // Adds the edges, except an untimed pair that is present or came earlier in
  // the batch, and returns how many that was. Unless entries are bare, the edge
  // at index i has the id `first_id + i`, and if they are timed, the time
  // times[i].
  absl::StatusOr<uint64_t> Insert(std::span<const EdgeChange> changes,
                                  uint64_t first_id,
                                  std::span<const int64_t> times);

  // Removes every copy of each pair, and returns how many edges that was.
  absl::StatusOr<uint64_t> Delete(std::span<const EdgeChange> changes);

 private:
  // Calls `change(adjacency, row, its changes)`, which may replace the row's
  // trees.
  absl::Status ForEachRow(std::span<const EdgeChange> changes,
                          const auto& change);

  const Csr& base_;
  Delta& delta_;
  const EntryKind kind_;
  Arena& arena_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_
