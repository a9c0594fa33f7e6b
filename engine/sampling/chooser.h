// Chooses the edges of one hop along one edge type.
//
// A large graph is bound by memory latency, so this runs as passes over the
// whole frontier, each a tight loop that keeps many misses in flight:
//
//   locate the rows -> narrow them by time -> draw positions -> fetch neighbors
//
// Before the draw, the hop's size is bounded, so it can be refused or given
// room at once. The few rows that no index covers are set aside for RowScanner.
// So is a row that drew an excluded edge: drawing it again, without those, is
// exact, and does not leave the ends of a target link with a telltale gap.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/hop.h"
#include "engine/sampling/row_scanner.h"

namespace aethergraph {

// Working memory for one thread.
class Chooser {
 public:
  // Appends to `out`, in the order of the owners.
  absl::Status Choose(const Hop& hop, ChosenEdges& out);

 private:
  absl::Status FindRows(const Hop& hop, const OrderedEdges& index);
  absl::Status SetAsideUncovered(const Hop& hop, const OrderedEdges& index);
  absl::Status DrawFromRows(const Hop& hop, const OrderedEdges& index,
                            ChosenEdges& out);
  void SetAsideExcluded(const Hop& hop, size_t begin, ChosenEdges& out);
  absl::Status ScanTheRest(const Hop& hop, const OrderedEdges& index,
                           size_t begin, ChosenEdges& out);

  Scratch<Row> rows_;
  LiveRows live_rows_;
  Scratch<uint64_t> draw_memory_;
  std::vector<uint32_t> set_aside_;  // Positions in the frontier.
  RowScanner scanner_;
  ChosenEdges scanned_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_CHOOSER_H_
