// Derives the changes to one direction of an edge type from those to the other.
// A live graph that keeps only one direction uses it to read the other.

#ifndef AETHERGRAPH_ENGINE_GRAPH_REVERSED_DELTA_H_
#define AETHERGRAPH_ENGINE_GRAPH_REVERSED_DELTA_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "engine/graph/adjacency.h"
#include "engine/threads/job.h"

namespace aethergraph {

struct ReversedDelta {
  // `kept` is the direction that has the changes, in `num_rows` rows, and
  // `base` is the base of the other. DeltaWriter explains `base_times`. Its
  // memory must pass CheckRoomToRead.
  static absl::StatusOr<ReversedDelta> Of(const Adjacency& kept,
                                          uint64_t num_rows, const Csr& base,
                                          std::span<const int64_t> base_times,
                                          Job& job);

  Delta delta;
  std::unique_ptr<Arena> arena;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_REVERSED_DELTA_H_
