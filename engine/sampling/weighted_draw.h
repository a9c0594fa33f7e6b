// Chooses positions within rows in proportion to their weights, by searching
// the running sums of weights.h. A weight of zero is never drawn.
//
// Without replacement, each draw is among the positions not yet taken. For a
// small fanout k, a draw skips over the taken positions, in O(k) time. For a
// large one, taken positions are removed from a Fenwick tree of the weights.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/draw.h"
#include "engine/sampling/patched_rows.h"

namespace aethergraph {

// Like Draw, but a row with weights of zero may yield fewer positions than
// plan.Take says, so this returns the total number written. `sums` is indexed
// by position, and `patched` has the rows whose positions are patched. `memory`
// is working memory.
absl::StatusOr<uint64_t> DrawWeighted(std::span<const Row> rows,
                                      const uint64_t* sums,
                                      const PatchedRows& patched,
                                      const DrawPlan& plan, DrawOutput out,
                                      Scratch<uint64_t>& memory);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_WEIGHTED_DRAW_H_
