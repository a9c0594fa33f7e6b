#include "engine/reorder/rabbit.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "engine/reorder/permute.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

constexpr uint64_t kCount = 30'000;  // Enough for several threads.
constexpr int64_t kGroups = 1000;

// Nine edges in ten stay among the nodes that are equal modulo kGroups.
StaticGraph PlantedGraph() {
  Random random(1);
  const Ids src = RandomIds(8 * kCount, kCount, random);
  Ids dst = RandomIds(src.size(), kCount, random);
  for (size_t i = 0; i < src.size(); ++i) {
    if (i % 10 != 0) dst[i] = dst[i] / kGroups * kGroups + src[i] % kGroups;
  }
  return GraphOf(kCount, src, dst);
}

double Modularity(const Csr& csr, const std::vector<uint32_t>& partitions) {
  const double share = 1.0 / static_cast<double>(csr.num_edges());
  double result = 0;
  std::map<uint32_t, double> degrees;
  csr.ForEachEdge([&](NodeId u, NodeId v, uint64_t) {
    result += partitions[u] == partitions[v] ? share : 0;
    degrees[partitions[u]] += share / 2;
    degrees[partitions[v]] += share / 2;
  });
  for (const auto& [partition, degree] : degrees) result -= degree * degree;
  return result;
}

TEST(RabbitTest, FindsTheSameCommunitiesOnAnyNumberOfThreads) {
  const StaticGraph graph = PlantedGraph();
  const NodeOrder alone = Must(RabbitOrder(graph, 1))[0];
  EXPECT_GT(Modularity(graph.topology(0).any(), alone.partitions), 0.8);
  for (const size_t threads : {2, 4}) {
    const NodeOrder together = Must(RabbitOrder(graph, threads))[0];
    EXPECT_TRUE(together.order == alone.order);
    EXPECT_TRUE(together.partitions == alone.partitions);
  }
}

TEST(RabbitTest, StopsWhenCancelled) {
  EXPECT_THAT(RabbitOrder(RandomGraph(10, 20, 1), 1, [] { return true; }),
              Fails(StatusCode::kCancelled));
}

TEST(RabbitTest, TooManyNodesAreRefused) {
  StaticGraph graph;
  ASSERT_OK(graph.AddNodeType("a", UINT32_MAX));
  EXPECT_THAT(RabbitOrder(graph).status().message(), HasSubstr("fewer than"));
}

TEST(RabbitTest, PermutingKeepsEveryEdgeAndItsId) {
  const StaticGraph graph = RandomGraph(200, 1000, 1);
  const std::vector<NodeId> order = Must(RabbitOrder(graph))[0].order;
  const StaticGraph moved =
      Must(Permute(graph, {{Ids(order.begin(), order.end())}}));
  const auto edges = [](const StaticGraph& of, const auto& old_id) {
    std::vector<std::tuple<uint64_t, NodeId, NodeId, float>> all;
    Must(of.topology(0).Index(Direction::kOut))
        ->ForEachEdge([&](NodeId u, NodeId v, uint64_t id) {
          all.emplace_back(id, old_id(u), old_id(v),
                           of.column(kNodes, 0).As<float>()[u]);
        });
    std::ranges::sort(all);
    return all;
  };
  EXPECT_EQ(edges(moved, [&](NodeId node) { return order[node]; }),
            edges(graph, std::identity()));
}

}  // namespace
}  // namespace aethergraph
