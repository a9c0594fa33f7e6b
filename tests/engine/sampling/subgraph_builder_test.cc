// Small sampling algorithms that use only the public classes, on this graph,
// whose edges are listed in the order of their ids:
//
//   edge   0    1    2    3    4    5
//          1>0  2>0  3>0  4>3  2>3  0>4
//   time   10   20   30   40   50   60

#include "engine/sampling/subgraph_builder.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "engine/base/status.h"
#include "engine/sampling/sampler.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// For two hops, follows each node's eligible edge to its highest neighbor. The
// field "rivals" has the number of edges that each one was chosen over.
absl::Status FollowHighestNeighbor(SubgraphBuilder& builder) {
  Ids rivals;
  const auto choose = [&](const Frontier& frontier, ChosenEdges& out) {
    size_t kept = out.size();
    AG_RETURN_IF_ERROR(builder.chooser().Choose(frontier, kTakeAll, out));
    for (size_t begin = kept, end = kept; begin < out.size(); begin = end) {
      size_t best = begin;
      for (; end < out.size() && out.owners[end] == out.owners[begin]; ++end) {
        if (out.neighbors[end] > out.neighbors[best]) best = end;
      }
      out.Set(kept++, out, best);
      rivals.push_back(static_cast<int64_t>(end - begin - 1));
    }
    out.Truncate(kept);
    return absl::OkStatus();
  };
  for (int hop = 0; hop < 2; ++hop) {
    AG_RETURN_IF_ERROR(builder.AddEdges(0, choose));
    builder.EndHop();
  }
  AG_ASSIGN_OR_RETURN(
      const Buffer field,
      builder.AddField(kEdges, "rivals", DType::kInt64, {rivals.size()}));
  std::ranges::copy(rivals, field.As<int64_t>().begin());
  return absl::OkStatus();
}

class SubgraphBuilderTest : public testing::Test {
 protected:
  SubgraphBuilderTest() {
    CHECK_OK(graph_.SetAttribute(kNodes, "y", Int64s({0, 11, 22, 33, 44})));
    CHECK_OK(
        graph_.SetAttribute(kEdges, "at", Int64s({10, 20, 30, 40, 50, 60})));
  }

  absl::StatusOr<Batch> Sample(const SampleQuery& query,
                               SamplingAlgorithm algorithm,
                               uint64_t max_bytes = 1 << 20) {
    return sampler_.Sample(*Store({graph_}).Pin(), query,
                           {*pool_, max_bytes, NeverCancelled}, algorithm);
  }

  StaticGraph graph_ = GraphOf(5, {1, 2, 3, 4, 2, 0}, {0, 0, 0, 3, 3, 4});
  const std::unique_ptr<BlockPool> pool_ = Must(BlockPool::Create(1 << 30));
  Sampler sampler_;
  SamplingOptions options_;
};

TEST_F(SubgraphBuilderTest, AnAlgorithmChoosesEdgesAndAddsAField) {
  const Batch batch = Must(Sample({&options_, Ids{0}}, FollowHighestNeighbor));
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), ElementsAre(0, 3, 4));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIndex), ElementsAre(1, 2, 0, 1));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(2, 3));
  EXPECT_THAT(IdsOf(batch, kEdges, "rivals"), ElementsAre(2, 1));
  EXPECT_THAT(IdsOf(batch, kNodes, kHopCounts), ElementsAre(1, 1, 1));
  EXPECT_THAT(IdsOf(batch, kEdges, kHopCounts), ElementsAre(1, 1));
  EXPECT_THAT(ToVector(batch.FindAttribute(kNodes, "y")->As<int64_t>()),
              ElementsAre(0, 33, 44));
  EXPECT_THAT(ToVector(batch.FindAttribute(kEdges, "at")->As<int64_t>()),
              ElementsAre(30, 40));
}

TEST_F(SubgraphBuilderTest, AnAlgorithmGetsTimesAndTreesFromTheBuilder) {
  options_.time = TimeOptions{"at"};
  const Batch batch = Must(
      Sample({.options = &options_, .seeds = Ids{0, 0}, .times = Ids{25, 35}},
             FollowHighestNeighbor));
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), ElementsAre(0, 0, 2, 3));
  EXPECT_THAT(IdsOf(batch, kNodes, kTrees), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(1, 2));
}

TEST_F(SubgraphBuilderTest, AnAlgorithmGetsLinksFromTheBuilder) {
  options_.links = LinkOptions{.exclude_targets = true};
  const Batch batch = Must(
      Sample({.options = &options_, .seeds = Ids{3}, .destinations = Ids{0}},
             FollowHighestNeighbor));
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), ElementsAre(0, 3, 2, 4));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(1, 3, 5));
  EXPECT_THAT(IdsOf(batch, kEdges, kLinkSources), ElementsAre(1));
  EXPECT_THAT(IdsOf(batch, kEdges, kLinkDestinations), ElementsAre(0));
}

TEST_F(SubgraphBuilderTest, InducesTheEdgesAmongAGivenSetOfNodes) {
  options_.subgraph = Subgraph::kInduced;
  std::vector<NodeId> cluster = {3, 0, 4, 3};
  const Batch batch =
      Must(Sample({&options_, Ids{0}}, [&](SubgraphBuilder& builder) {
        return builder.AddNodes(0, cluster);
      }));
  EXPECT_THAT(cluster, ElementsAre(1, 0, 2, 1));  // Now local ids.
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), ElementsAre(0, 3, 4));
  EXPECT_THAT(IdsOf(batch, kNodes, kHopCounts), ElementsAre(1, 2));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(2, 3, 5));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIndex), ElementsAre(1, 2, 0, 0, 1, 2));
}

TEST_F(SubgraphBuilderTest, AHopCountsAllItsCallsOrNone) {
  const Batch batch =
      Must(Sample({&options_, Ids{4}}, [](SubgraphBuilder& builder) {
        const auto all = [&](const Frontier& frontier, ChosenEdges& out) {
          return builder.chooser().Choose(frontier, kTakeAll, out);
        };
        AG_RETURN_IF_ERROR(builder.AddEdges(0, all));
        AG_RETURN_IF_ERROR(builder.AddEdges(0, all));
        builder.EndHop();
        builder.EndHop();
        return absl::OkStatus();
      }));
  EXPECT_THAT(IdsOf(batch, kEdges, kEdgeIds), ElementsAre(5, 5));
  EXPECT_THAT(IdsOf(batch, kEdges, kHopCounts), ElementsAre(2, 0));
  EXPECT_THAT(IdsOf(batch, kNodes, kHopCounts), ElementsAre(1, 1, 0));
}

TEST_F(SubgraphBuilderTest, AFieldCountsTowardsTheSizeLimit) {
  const auto add_field = [](SubgraphBuilder& builder) {
    return builder.AddField(kNodes, "score", DType::kInt64, {10}).status();
  };
  // The seed's id and attribute take 16 bytes, and the field takes 80.
  EXPECT_OK(Sample({&options_, Ids{0}}, add_field, 96));
  EXPECT_THAT(Sample({&options_, Ids{0}}, add_field, 95),
              Fails(StatusCode::kResourceExhausted, "at least 96 bytes"));
}

}  // namespace
}  // namespace aethergraph
