// Chooses positions uniformly within rows, without touching the graph.
//
// Without replacement this is Floyd's algorithm (Bentley and Floyd, "A sample
// of brilliance", CACM 1987). To take k of n positions: for each j from n - k
// to n - 1, draw a position from 0 to j, and if that one is already taken, take
// j instead. This needs k random numbers, whatever n is.
//
// Most rows are drawn by vector instructions, with one row in each lane. Each
// random number is a hash of the index of the row and the index of the draw, so
// the result does not depend on how many lanes there are.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_
#define AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/csr.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// The largest fanout and degree that the vector code handles. It compares each
// draw with all earlier ones, and scales 32 random bits, which is uniform to
// within degree / 2^32. Beyond these bounds, scalar code draws the row with a
// hash set and 64 random bits.
inline constexpr uint64_t kMaxLaneFanout = 32;
inline constexpr uint64_t kMaxLaneDegree = uint64_t{1} << 20;

// How to draw from each row.
struct DrawPlan {
  // The number of draws. Without `replace`, a shorter row is taken whole.
  uint64_t fanout = 0;
  bool replace = false;  // Whether a position may be drawn more than once.
  uint64_t random_seed = 0;
  // The index of the first row. A list of rows that is drawn in parts gets the
  // same random numbers as when it is drawn at once.
  uint64_t first_row = 0;
  // If set, Chooser draws as labor_draw.h says, with this seed for the keys.
  std::optional<uint64_t> key_seed = {};

  // The number of positions that a row of `degree` edges yields.
  uint64_t Take(uint64_t degree) const {
    if (replace) return degree == 0 ? 0 : fanout;
    return degree < fanout ? degree : fanout;
  }
};

// The plan that takes every position of each row once.
inline constexpr DrawPlan kTakeAll = {.fanout = UINT64_MAX};

// Where the draws are written. Both arrays must have room for all the draws and
// for kMaxLaneFanout more, which may be overwritten.
struct DrawOutput {
  uint64_t* positions;
  uint32_t* owners;  // A draw from rows[i] gets first_owner + i.
  uint32_t first_owner;
};

// Writes plan.Take(row.degree) positions for each row, in the rows' order.
// `seen` is working memory.
absl::Status Draw(std::span<const Row> rows, const DrawPlan& plan,
                  DrawOutput out, Scratch<uint64_t>& seen);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_DRAW_H_
