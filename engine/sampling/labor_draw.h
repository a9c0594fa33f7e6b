// Layer-neighbor sampling (Balin and Catalyurek, NeurIPS 2023). Every node gets
// one random key for a hop, and each row takes the neighbors with the smallest
// keys. For any one row that is a uniform draw. But rows that share neighbors
// tend to take the same ones, so a batch has fewer nodes for as many edges.
//
// As in the paper, a key belongs to a node and not to an edge. The parallel
// edges to one neighbor are therefore taken together, as far as they fit.
//
// It reads every neighbor of a row, and so takes time linear in the degree.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/csr.h"
#include "engine/graph/schema.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// How many rows to draw from before their positions are resolved: few enough
// that their neighbors are still in the cache by then.
inline constexpr size_t kRowsByKeys = 256;

// Prefetches the neighbors of rows that are read whole, one after another.
class RowPrefetcher {
 public:
  // It passes over the rows that lie outside `csr`.
  RowPrefetcher(const Csr& csr, std::span<const Row> rows);

  // Call this before reading row `i`.
  void AheadOf(size_t i) const;

 private:
  void PrefetchRow(size_t i) const;

  const std::span<const NodeId> neighbors_;
  const std::span<const Row> rows_;
};

// Writes the positions of the `fanout` neighbors that have the smallest keys,
// given that the first neighbor's is `first`. There must be more neighbors than
// that, and fewer than 2^32. `memory` is working memory.
absl::Status DrawSmallestKeys(std::span<const NodeId> neighbors, uint64_t first,
                              uint64_t fanout, uint64_t key_seed,
                              uint64_t* positions, Scratch<uint64_t>& memory);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LABOR_DRAW_H_
