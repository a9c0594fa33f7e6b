// Layer-neighbor sampling (Balin and Catalyurek, NeurIPS 2023). Every node gets
// one random key for a hop, and each row takes the neighbors with the smallest
// keys. For any one row that is a uniform draw. But rows that share neighbors
// tend to take the same ones, so a batch has fewer nodes for as many edges.
//
// It reads every neighbor of a row, and so takes time linear in the degree.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// Writes the positions of the `fanout` neighbors that have the smallest keys,
// given that the first neighbor's is `first`. There must be more neighbors than
// that, and fewer than 2^32. `positions` needs room for one more. `memory` is
// working memory.
absl::Status DrawSmallestKeys(std::span<const NodeId> neighbors, uint64_t first,
                              uint64_t fanout, uint64_t key_seed,
                              uint64_t* positions, Scratch<uint64_t>& memory);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_
