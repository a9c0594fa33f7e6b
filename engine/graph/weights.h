// Edge weights as running sums of integers.
//
// Each row is scaled to fill 62 bits, and a positive weight never rounds to
// zero. Integer sums lose nothing, so a draw can leave out what it has taken
// exactly, and gives the same bytes everywhere. They run on from row to row and
// wrap, which differences within one row do not notice.

#ifndef AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_
#define AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

using IdOfWeight = absl::FunctionRef<uint64_t(size_t)>;

// Refuses a weight that is negative or not finite, naming it as `owner`
// id_of(i).
absl::Status CheckWeights(std::span<const double> weights,
                          std::string_view owner, IdOfWeight id_of);

// Checks them, and sets sums[i + 1] to sums[i] plus the scaled weights[i].
absl::Status SumWeights(std::span<const double> weights, std::string_view owner,
                        IdOfWeight id_of, uint64_t* sums);

// The item in whose share of the sums `point` lies, counting from sums[0].
// `point` is below their total.
inline uint64_t FindWeighted(std::span<const uint64_t> sums, uint64_t point) {
  uint64_t item = 0;
  for (uint64_t count = sums.size() - 1; count > 1; count -= count / 2) {
    item += sums[item + count / 2] - sums[0] <= point ? count / 2 : 0;
  }
  return item;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_
