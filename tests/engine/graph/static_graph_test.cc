#include "engine/graph/static_graph.h"

#include <algorithm>
#include <thread>
#include <tuple>
#include <vector>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

// Row, time or else neighbor, id, neighbor.
using Entry = std::tuple<int64_t, int64_t, uint64_t, int64_t>;

void ExpectIndex(const StaticGraph& graph, Direction direction, const Ids& rows,
                 const Ids& neighbors, const Ids& times) {
  const Ids& keys = graph.schema().edge_types[0].timed() ? times : neighbors;
  std::vector<Entry> expected;
  expected.reserve(rows.size());
  for (size_t id = 0; id < rows.size(); ++id) {
    expected.emplace_back(rows[id], keys[id], id, neighbors[id]);
  }
  std::ranges::sort(expected);
  std::vector<Entry> found;
  Must(graph.topology(0).Index(direction))
      ->ForEachEdge([&](NodeId row, NodeId neighbor, uint64_t id) {
        found.emplace_back(row, keys[id], id, neighbor);
      });
  EXPECT_EQ(found, expected);
}

TEST(StaticGraphTest, BothIndexesAreSortedAndKeepEdgeIds) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    const uint64_t nodes = 1 + random.Below(20);
    const Ids src = RandomIds(random.Below(200), nodes, random);
    const Ids dst = RandomIds(src.size(), nodes, random);
    StaticGraph graph = GraphOf(nodes, src, dst);
    for (const Ids& times :
         {Ids(src.size()), RandomIds(src.size(), 5, random)}) {
      if (std::ranges::count(times, 0) != std::ssize(times)) {
        ASSERT_OK(graph.SetAttribute(kEdges, "time", Int64s(times)));
      }
      ExpectIndex(graph, Direction::kOut, src, dst, times);
      ExpectIndex(graph, Direction::kIn, dst, src, times);
    }
  }
}

TEST(StaticGraphTest, ThreadsShareOneLazyIndex) {
  const StaticGraph graph = RandomGraph(1000, 20000, 1);
  ASSERT_EQ(graph.topology(0).IndexIfBuilt(Direction::kIn), nullptr);
  std::vector<const Csr*> seen(4);
  std::vector<std::jthread> threads;
  threads.reserve(seen.size());
  for (const Csr*& index : seen) {
    threads.emplace_back(
        [&] { index = Must(graph.topology(0).Index(Direction::kIn)); });
  }
  threads.clear();
  EXPECT_THAT(seen,
              testing::Each(graph.topology(0).IndexIfBuilt(Direction::kIn)));
}

TEST(StaticGraphTest, SortedSymmetricInputNeedsOneIndexAndNoIdTable) {
  const Topology topology(
      Must(IndexCsr(Int64s({0, 2, 3, 4}), Int64s({1, 2, 0, 0}), true)));
  EXPECT_EQ(topology.IndexIfBuilt(Direction::kIn),
            topology.IndexIfBuilt(Direction::kOut));
  EXPECT_TRUE(topology.any().edge_ids.empty());
}

TEST(StaticGraphTest, RefusesBadInput) {
  EXPECT_THAT(IndexCsr(Int64s({0, 1, 1}), Int64s({1}), true),
              Fails(StatusCode::kInvalidArgument, "not symmetric"));
  EXPECT_THAT(IndexCsr(Int64s({0, 2, 1}), Int64s({1}), false),
              Fails(StatusCode::kInvalidArgument, "node 1"));
  EXPECT_THAT(IndexEdges(6, 6, Int64s({0, 1}), Int64s({1, 6})),
              Fails(StatusCode::kOutOfRange, "edge 1", "destination 6"));
  EXPECT_THAT(IndexEdges(6, 6, Int64s({0, 1}), Int64s({1})),
              Fails(StatusCode::kInvalidArgument, "2 sources"));
  StaticGraph graph = GraphOf(2, {}, {});
  EXPECT_THAT(graph.SetAttribute(kNodes, "y", Int64s({1})),
              Fails(StatusCode::kInvalidArgument, "\"y\" has 1 rows"));
  EXPECT_THAT(graph.SetAttribute(kNodes, "a\nb", Int64s({1, 2})),
              Fails(StatusCode::kInvalidArgument, R"("a\nb")"));
  EXPECT_THAT(graph.schema()[kNodes].attributes, IsEmpty());
}

}  // namespace
}  // namespace aethergraph
