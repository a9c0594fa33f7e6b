#include "engine/sampling/sampler.h"

#include <memory>

#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

class SamplerTest : public testing::Test {
 protected:
  absl::StatusOr<Batch> Sample(const StaticGraph& graph,
                               const SamplingOptions& options, const Ids& seeds,
                               uint64_t max_bytes = 1 << 30) {
    return sampler_.Sample(*Store({graph}).Pin(), {&options, seeds, 7},
                           {*pool_, max_bytes, [&] { return cancelled_; }});
  }

  const std::unique_ptr<BlockPool> pool_ = Must(BlockPool::Create(1 << 30));
  Sampler sampler_;
  bool cancelled_ = false;
};

TEST_F(SamplerTest, TheExampleOfNeighborSampling) {
  const Batch batch =
      Must(Sample(GraphOf(5, {3, 0}, {0, 1}), {{{2, 2}}}, {4, 1}));
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), ElementsAre(4, 1, 0, 3));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIndex), ElementsAre(2, 3, 1, 2));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(1, 0));
  EXPECT_THAT(IdsOf(batch, kNodes, kHopCounts), ElementsAre(2, 1, 1));
  EXPECT_THAT(IdsOf(batch, kEdges, kHopCounts), ElementsAre(1, 1));
}

TEST_F(SamplerTest, FollowsEachEdgeTypeFromItsOwnNodeType) {
  StaticGraph graph;
  ASSERT_OK(graph.AddNodeType("author", 2));
  ASSERT_OK(graph.AddNodeType("paper", 3));
  ASSERT_OK(graph.AddEdgeType(
      0, "writes", 1, Must(IndexEdges(2, 3, Int64s({1, 0}), Int64s({2, 1})))));
  ASSERT_OK(graph.AddEdgeType(
      1, "cites", 1, Must(IndexEdges(3, 3, Int64s({1}), Int64s({2})))));
  const Batch batch = Must(
      Sample(graph, {.fanouts = {{-1, -1}, {-1, 0}}, .seed_type = 1}, {2}));
  EXPECT_THAT(IdsOf(batch, {Kind::kNode, 0}, kNodeIds), ElementsAre(1, 0));
  EXPECT_THAT(IdsOf(batch, {Kind::kNode, 1}, kNodeIds), ElementsAre(2, 1));
  EXPECT_THAT(IdsOf(batch, {Kind::kEdge, 0}, kEdgeIndex),
              ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(Sample(graph, {{{2, 2}, {2}}}, {}),
              Fails(StatusCode::kInvalidArgument, "writes", "cites"));
}

TEST_F(SamplerTest, AFanoutOfZeroBuildsNoIndex) {
  const StaticGraph graph = GraphOf(5, {3, 0}, {0, 1});
  const Direction missing =
      graph.topology(0).IndexIfBuilt(Direction::kIn) == nullptr
          ? Direction::kIn
          : Direction::kOut;
  ASSERT_OK(Sample(graph, {{{0}}, missing}, {0}));
  EXPECT_EQ(graph.topology(0).IndexIfBuilt(missing), nullptr);
  ASSERT_OK(Sample(graph, {{{1}}, missing}, {0}));
  EXPECT_NE(graph.topology(0).IndexIfBuilt(missing), nullptr);
}

TEST_F(SamplerTest, GivesTheSameBytesOnEveryInstructionSet) {
  const StaticGraph graph = RandomGraph(40'000, 600'000, 25);
  Random random(2);
  const Ids seeds = RandomIds(3000, 40'000, random);
  const SamplingOptions options = {{{10, 10, 8}}};
  const std::string expected = BytesOf(Must(Sample(graph, options, seeds)));
  ForEachIsa([&] {
    EXPECT_TRUE(BytesOf(Must(Sample(graph, options, seeds))) == expected);
  });
}

TEST_F(SamplerTest, RefusesALargeBatchBeforeAllocatingIt) {
  const StaticGraph graph = RandomGraph(10, 100, 1000);
  const SamplingOptions options = {.fanouts = {{INT64_MAX}}, .replace = true};
  EXPECT_THAT(Sample(graph, options, {0, 1, 2, 3}),
              Fails(StatusCode::kResourceExhausted, "limit of 1073741824"));
  EXPECT_THAT(Sample(graph, {{{-1}}}, {0}, 10'000),
              Fails(StatusCode::kResourceExhausted, "limit of 10000"));
  EXPECT_OK(
      Sample(graph, {.fanouts = {{-1}}, .attributes = {{}}}, {0}, 10'000));
}

TEST_F(SamplerTest, StopsWhenCancelledAndThenCarriesOn) {
  const StaticGraph graph = RandomGraph(100, 1000, 1);
  const std::string expected = BytesOf(Must(Sample(graph, {{{3, 3}}}, {1})));
  cancelled_ = true;
  EXPECT_THAT(Sample(graph, {{{3, 3}}}, {1}), Fails(StatusCode::kCancelled));
  cancelled_ = false;
  EXPECT_EQ(BytesOf(Must(Sample(graph, {{{3, 3}}}, {1}))), expected);
}

TEST_F(SamplerTest, RandomDamageToAnUncheckedGraphIsAnErrorOrHarmless) {
  size_t errors = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const StaticGraph graph = RandomGraph(20, 100, 1, seed);
    const Csr& csr = graph.topology(0).any();
    const Buffer& part =
        *std::array{&csr.offsets, &csr.neighbors, &csr.edge_ids}[seed % 3];
    part.As<uint8_t>()[random.Below(part.size())] = random.Next();
    const auto batch = Sample(
        graph,
        {{{-1, 3, -1}}, seed % 2 == 0 ? Direction::kIn : Direction::kOut},
        {0, 1, 2});
    if (batch.ok()) continue;
    EXPECT_THAT(batch, Fails(StatusCode::kDataLoss));
    ++errors;
  }
  EXPECT_GT(errors, 200);
}

}  // namespace
}  // namespace aethergraph
