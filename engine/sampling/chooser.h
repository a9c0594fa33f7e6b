// Draws edges of one type for each node of a frontier.
//
// Sampling a large graph is bound by memory latency, so this runs as passes
// over the whole frontier, each a tight loop that keeps many cache misses in
// flight:
//
//   locate the rows -> narrow them by time -> draw positions -> fetch neighbors
//
// The number of edges is bounded before the draw, so that a request can be
// refused, or its memory allocated, in one step.
//
// If the index was derived from the base, RowPatcher brings its rows up to date
// before the draw, a block at a time.
//
// A row that drew an excluded edge is deferred to the slower RowScanner.
// Drawing it again from its other edges gives the exact distribution. Merely
// dropping the edge would leave the ends of a target link one neighbor short,
// which a model could learn to detect.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/patched_rows.h"
#include "engine/sampling/row_patcher.h"
#include "engine/sampling/row_scanner.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class Chooser {
 public:
  // Draws from each node's eligible edges as `plan` says, by weight if the
  // frontier's order has one. Appends the edges to `out`, sorted by owner.
  absl::Status Choose(const Frontier& frontier, const DrawPlan& plan,
                      ChosenEdges& out);

 private:
  // Sets rows_ to the nodes' rows in `index`, narrowed by time.
  absl::Status FindRows(const Frontier& frontier, const OrderedEdges& index);
  // Narrows `count` of rows_, from the index `first` on, to the positions to
  // draw from, and defers the rows that need the scanner from the start.
  // Returns the most edges that a draw from them can give.
  ByteCount PrepareRows(const Frontier& frontier, const DrawPlan& plan,
                        size_t first, size_t count);
  // Draws from `count` of rows_, from the index plan.first_row on.
  absl::Status DrawFromRows(const Frontier& frontier, const DrawPlan& plan,
                            const OrderedEdges& index, size_t count,
                            uint64_t max_edges, ChosenEdges& out);
  // Does what Draw does, for a plan that has a key seed.
  absl::Status DrawByKeys(std::span<const Row> rows, const DrawPlan& plan,
                          const OrderedEdges& index, DrawOutput out);
  // Returns the neighbors at a row's positions, until the next call.
  absl::StatusOr<std::span<const NodeId>> NeighborsOf(
      const Row& row, const OrderedEdges& index);
  // Does what Adjacency::Resolve does, for positions in rows_.
  absl::Status Resolve(const OrderedEdges& index, std::span<uint64_t> positions,
                       NodeId* neighbors);
  // Defers the rows that drew an excluded edge, and removes all their edges
  // from `out`. The frontier's edges start at the index `begin` of `out`.
  void DeferRowsWithExcludedEdges(const Frontier& frontier, size_t begin,
                                  ChosenEdges& out);
  // Draws the deferred rows with RowScanner, and merges their edges into `out`.
  absl::Status ScanDeferredRows(const Frontier& frontier, const DrawPlan& plan,
                                const OrderedEdges& index, size_t begin,
                                ChosenEdges& out);

  Scratch<Row> rows_;  // One for each node of the frontier.
  LiveRows live_rows_;
  RowPatcher patcher_;
  PatchedRows patched_;
  Scratch<uint64_t> draw_memory_;
  Scratch<NodeId> row_neighbors_;  // The result of NeighborsOf.
  // The indexes in the frontier of the nodes whose rows are deferred.
  std::vector<uint32_t> deferred_;
  RowScanner scanner_;
  ChosenEdges scanned_;  // The edges of the deferred rows.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
