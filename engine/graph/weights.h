// Edge weights as prefix sums of integers, for weighted sampling.
//
// Each weight of a row becomes an integer share, and a positive weight never
// rounds to zero. Integer sums are exact, so a draw without replacement can
// subtract exactly the shares that it has taken, and gives the same result on
// every platform. The sums continue from one row to the next and may wrap
// around, which does not affect differences within a row.

#ifndef AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_
#define AETHERGRAPH_ENGINE_GRAPH_WEIGHTS_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// The factor that turns one row's weights into shares. It is the smallest power
// of 256 for which the shares add up to 2^54 or more, so their sum is below
// 2^62. The steps are this coarse so that a few new or deleted edges seldom
// change a row's scale, and the sums of its other edges stay valid.
class WeightScale {
 public:
  // No share or sum that fits a scale is as large as this.
  static constexpr uint64_t kTooLarge = uint64_t{1} << 62;

  // Returns the scale of a row. Its weights must pass CheckWeights.
  static WeightScale Of(std::span<const double> weights);

  // Returns true only if `count` shares that add up to `sum` are certain to be
  // those that the row's own scale would give.
  static bool Fits(uint64_t sum, uint64_t count);

  int exponent() const { return exponent_; }

  // Returns the share of a weight, or kTooLarge if that is less.
  uint64_t Share(double weight) const;

  // Sets each sums[i + 1] to sums[i] plus the share of weights[i]. The caller
  // provides sums[0].
  void Sum(std::span<const double> weights, uint64_t* sums) const;

 private:
  explicit WeightScale(int exponent)
      : exponent_(static_cast<int16_t>(exponent)) {}

  int16_t exponent_;  // The factor is 2 to this power.
};

// Maps the index of a weight to the id of its node or edge, for error messages.
using IdOfWeight = absl::FunctionRef<uint64_t(size_t)>;

// Fails if a weight is negative or not finite. The message names `owner` and
// id_of(i), as in "edge 7 has the weight -1".
absl::Status CheckWeights(std::span<const double> weights,
                          std::string_view owner, IdOfWeight id_of);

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
