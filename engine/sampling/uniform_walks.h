// Walks that take each out-edge with the same probability.
//
// Such a step is two cache misses, for the row and for the neighbor, and almost
// no other work, so the passes of a Stepper would cost as much again. Here a
// step is two loops over a block of walks, and each prefetches for the other.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_UNIFORM_WALKS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_UNIFORM_WALKS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/base/cancel.h"
#include "engine/graph/adjacency.h"

namespace aethergraph {

// Writes `length + 1` nodes to `out` for each of `starts`, with -1 after a dead
// end. The steps follow the edges of `path` in turn, starting over after the
// last.
absl::Status WalkUniformly(std::span<const Adjacency> path,
                           std::span<const int64_t> starts, uint32_t length,
                           uint64_t random_seed, Cancelled cancelled,
                           std::span<int64_t> out);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_UNIFORM_WALKS_H_
