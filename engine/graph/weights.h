// Edge weights as prefix sums of integers, for weighted sampling.
//
// Each row's weights are scaled so that their sum fits in 62 bits, and a
// positive weight never rounds to zero. Integer sums are exact, so a draw
// without replacement can subtract exactly the weights that it has taken, and
// gives the same result on every platform. The sums continue from one row to
// the next and may wrap around, which does not affect differences within a row.

#ifndef AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_
#define AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Maps the index of a weight to the id of its node or edge, for error messages.
using IdOfWeight = absl::FunctionRef<uint64_t(size_t)>;

// Fails if a weight is negative or not finite. The message names `owner` and
// id_of(i), as in "edge 7 has the weight -1".
absl::Status CheckWeights(std::span<const double> weights,
                          std::string_view owner, IdOfWeight id_of);

// Checks one row's weights as CheckWeights does, and sets each sums[i + 1] to
// sums[i] plus the scaled weights[i]. The caller provides sums[0].
absl::Status SumWeights(std::span<const double> weights, std::string_view owner,
                        IdOfWeight id_of, uint64_t* sums);

// Returns the i for which sums[i] <= sums[0] + point < sums[i + 1], allowing
// for wraparound. `point` must be less than sums.back() - sums[0].
inline uint64_t FindWeighted(std::span<const uint64_t> sums, uint64_t point) {
  uint64_t item = 0;
  for (uint64_t count = sums.size() - 1; count > 1; count -= count / 2) {
    item += sums[item + count / 2] - sums[0] <= point ? count / 2 : 0;
  }
  return item;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_
