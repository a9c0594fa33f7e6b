#include "server/quick_queries.h"

#include <cstdint>
#include <vector>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

bool IsQuickSample(size_t seeds, const std::vector<int64_t>& hops) {
  const SamplingOptions options = {.fanouts = {hops}};
  const std::vector<int64_t> ids(seeds);
  return IsQuick(SampleQuery{&options, ids});
}

TEST(QuickQueriesTest, APredictionIsQuickAndABatchForTrainingIsNot) {
  EXPECT_TRUE(IsQuickSample(1, {15, 10, 5}));
  EXPECT_TRUE(IsQuickSample(16, {15, 10}));
  EXPECT_FALSE(IsQuickSample(128, {15, 10}));
  EXPECT_FALSE(IsQuickSample(1, {2, kAllNeighbors}));
  EXPECT_FALSE(IsQuickSample(1, {INT64_MAX, INT64_MAX}));
  EXPECT_FALSE(IsQuickSample(5000, {}));
}

TEST(QuickQueriesTest, AMethodThatReadsMoreThanItsFanoutIsNotQuick) {
  const std::vector<int64_t> ids(1);
  for (const Method method : {Method::kPinsage, Method::kHgt}) {
    SamplingOptions options = {.fanouts = {{2}}};
    options.method = method;
    EXPECT_FALSE(IsQuick(SampleQuery{&options, ids}));
  }
}

TEST(QuickQueriesTest, ALookupIsQuickIfItIsShort) {
  const std::vector<int64_t> ids(5000);
  EXPECT_TRUE(IsQuick(DegreesQuery{.nodes = std::span(ids).first(1)}));
  EXPECT_FALSE(IsQuick(DegreesQuery{.nodes = ids}));
  EXPECT_FALSE(IsQuick(PartitionsQuery()));
}

}  // namespace
}  // namespace aethergraph
