#include "engine/graph/weights.h"

#include <cfloat>
#include <cmath>
#include <vector>

#include "engine/base/random.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

uint64_t Total(WeightScale scale, const std::vector<double>& weights) {
  uint64_t total = 0;
  for (const double weight : weights) {
    total = std::min(total + scale.Share(weight), WeightScale::kTooLarge);
  }
  return total;
}

TEST(WeightScaleTest, KeepsProportionsAtEveryMagnitude) {
  for (const double unit : {DBL_TRUE_MIN, 1e-300, 0.1, 1.0, DBL_MAX / 4}) {
    const std::vector<double> weights = {unit, 0, 3 * unit};
    const WeightScale scale = WeightScale::Of(weights);
    EXPECT_EQ(scale.Share(0), 0);
    EXPECT_NEAR(static_cast<double>(scale.Share(unit)) /
                    static_cast<double>(Total(scale, weights)),
                0.25, 1e-15);
  }
}

TEST(WeightScaleTest, NoPositiveWeightRoundsToZero) {
  const std::vector<double> weights = {DBL_MAX, DBL_TRUE_MIN};
  EXPECT_EQ(WeightScale::Of(weights).Share(DBL_TRUE_MIN), 1);
}

TEST(WeightScaleTest, AnOldScaleFitsOnlyIfItIsTheRowsOwn) {
  Random random(1);
  std::vector<double> weights = {1};
  int fitted = 0;
  constexpr int kSteps = 2000;
  for (int step = 0; step < kSteps; ++step) {
    const WeightScale old = WeightScale::Of(weights);
    if (weights.size() > 20) weights.erase(weights.begin());
    weights.push_back(std::ldexp(1.3, static_cast<int>(random.Below(90))));
    if (!WeightScale::Fits(Total(old, weights), weights.size())) continue;
    ++fitted;
    ASSERT_EQ(Total(old, weights), Total(WeightScale::Of(weights), weights));
  }
  EXPECT_GT(fitted, kSteps * 9 / 10);
  EXPECT_LT(fitted, kSteps);
}

}  // namespace
}  // namespace aethergraph
