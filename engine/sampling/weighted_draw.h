// Chooses positions within rows in proportion to their weights, by searching
// the running sums of weights.h. A weight of zero is never drawn.
//
// Without replacement, each draw is among those that are left. A few taken
// items are stepped over, in O(k) a draw; many are removed from a Fenwick tree.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"

namespace aethergraph {

// As Draw, but a row may give fewer than plan.Take; returns how many all did.
// `sums` is indexed by position. `tree` is working space.
absl::StatusOr<uint64_t> DrawWeighted(std::span<const Row> rows,
                                      const uint64_t* sums,
                                      const DrawPlan& plan, DrawOutput out,
                                      Scratch<uint64_t>& tree);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_
