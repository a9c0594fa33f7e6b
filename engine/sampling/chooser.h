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
// Two kinds of row are deferred to the slower RowScanner: a row that the index
// does not cover, and a row that drew an excluded edge. Drawing the latter
// again from its other edges gives the exact distribution. Merely dropping the
// edge would leave the ends of a target link one neighbor short, which a model
// could learn to detect.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/row_scanner.h"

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
  absl::Status FindRows(const Frontier& frontier, const DrawPlan& plan,
                        const OrderedEdges& index);
  // Defers the rows that cannot be drawn from `index`, and empties them in
  // rows_.
  absl::Status DeferUncoveredRows(const Frontier& frontier,
                                  const DrawPlan& plan,
                                  const OrderedEdges& index);
  absl::Status DrawFromRows(const Frontier& frontier, const DrawPlan& plan,
                            const OrderedEdges& index, ChosenEdges& out);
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
  Scratch<uint64_t> draw_memory_;
  // The indexes in the frontier of the nodes whose rows are deferred.
  std::vector<uint32_t> deferred_;
  RowScanner scanner_;
  ChosenEdges scanned_;  // The edges of the deferred rows.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
