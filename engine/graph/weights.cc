#include "engine/graph/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr int kLeastSumBits = 54;
constexpr uint64_t kLeastSum = uint64_t{1} << kLeastSumBits;
constexpr int kStepBits = 8;

// Returns 2 to the power of `exponent`, which must lie from -1022 to 1023.
double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

}  // namespace

WeightScale WeightScale::Of(std::span<const double> weights) {
  const double largest = weights.empty() ? 0 : std::ranges::max(weights);
  if (largest == 0) return WeightScale(0);
  const auto is_enough = [&](WeightScale scale) {
    uint64_t sum = 0;
    return std::ranges::any_of(weights, [&](double weight) {
      return (sum += scale.Share(weight)) >= kLeastSum;
    });
  };
  // Start with a scale at which the largest weight alone is enough.
  int exponent =
      (kLeastSumBits - std::ilogb(largest) + kStepBits - 1) & -kStepBits;
  while (is_enough(WeightScale(exponent - kStepBits))) exponent -= kStepBits;
  return WeightScale(exponent);
}

bool WeightScale::Fits(uint64_t sum, uint64_t count) {
  // At the next smaller scale, each share would be rounded up by less than one.
  return sum == 0 ||
         (sum >= kLeastSum && (sum >> kStepBits) + count < kLeastSum);
}

uint64_t WeightScale::Share(double weight) const {
  // The whole factor may be too large for a double.
  const double root = PowerOfTwo(exponent_ / 2);
  const auto scaled = static_cast<int64_t>(
      std::min(weight * root * root, static_cast<double>(kTooLarge)));
  return std::min<uint64_t>(scaled + (weight > 0 ? 1 : 0), kTooLarge);
}

void WeightScale::Sum(std::span<const double> weights, uint64_t* sums) const {
  for (size_t i = 0; i < weights.size(); ++i) {
    sums[i + 1] = sums[i] + Share(weights[i]);
  }
}

absl::Status CheckWeights(std::span<const double> weights,
                          std::string_view owner, IdOfWeight id_of) {
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i]) || weights[i] < 0) {
      return Invalid(owner, " ", id_of(i), " has the weight ", weights[i],
                     ", which is not a finite number of 0 or more");
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
