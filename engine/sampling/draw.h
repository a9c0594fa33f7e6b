// Chooses positions uniformly within rows, without touching the graph.
//
// Without replacement this is Floyd's algorithm (Bentley and Floyd, "A sample
// of brilliance", CACM 1987): to take k of n, for each of the last k positions
// in turn draw one at or before it, and take that last one if the draw was
// taken already. It is O(k) draws, whatever n is.
//
// Usual rows go through vector lanes, one row a lane. Each random number is a
// hash of the row's index and the draw's, so the result does not depend on how
// many lanes there are.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/csr.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// Lanes compare each draw with all before it, and scale 32 random bits, which
// is uniform to within degree / 2^32. Past these bounds a row takes a scalar
// path, with a hash set and 64 bits.
inline constexpr uint64_t kMaxLaneFanout = 32;
inline constexpr uint64_t kMaxLaneDegree = uint64_t{1} << 20;

struct DrawPlan {
  uint64_t fanout = 0;  // Without `replace`, a smaller row is taken whole.
  bool replace = false;
  uint64_t random_seed = 0;

  uint64_t Take(uint64_t degree) const {
    if (replace) return degree == 0 ? 0 : fanout;
    return degree < fanout ? degree : fanout;
  }
};

// Each has room for all the draws, and for kMaxLaneFanout more.
struct DrawOutput {
  uint64_t* positions;
  uint32_t* owners;  // Which row each is from, counting from `first_owner`.
  uint32_t first_owner;
};

// Writes plan.Take(row.degree) positions for each row, in the rows' order.
// `seen` is working space.
absl::Status Draw(std::span<const Row> rows, const DrawPlan& plan,
                  DrawOutput out, Scratch<uint64_t>& seen);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_
