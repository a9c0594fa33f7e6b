#include "engine/sampling/local_ids.h"

#include <sys/resource.h>

#include <map>
#include <utility>
#include <vector>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

using Table = LocalIds::Table;

void ExpectLikeAMap(LocalIds& ids, uint64_t num_nodes, Random& random) {
  // From a small set, so that there are repeats however large the graph.
  const Ids pool = RandomIds(1 + random.Below(3000), num_nodes, random);
  Ids nodes = RandomIds(random.Below(20), pool.size(), random);
  std::map<int64_t, uint32_t> numbers;
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    numbers.emplace(nodes[i] = pool[nodes[i]], i);
  }
  ASSERT_OK(ids.Start(num_nodes, nodes));
  for (uint64_t hop = 0, hops = random.Below(4); hop < hops; ++hop) {
    std::vector<NodeId> given(random.Below(uint64_t{40} << 3 * hop));
    std::vector<NodeId> expected;
    for (NodeId& node : given) {
      const auto [entry, is_new] =
          numbers.emplace(node = pool[random.Below(pool.size())], nodes.size());
      if (is_new) nodes.push_back(node);
      expected.push_back(entry->second);
    }
    ASSERT_OK(ids.Assign(given));
    ASSERT_EQ(given, expected);
  }
  EXPECT_EQ(Ids(ids.nodes().begin(), ids.nodes().end()), nodes);
}

TEST(LocalIdsTest,
     EachTableNumbersLikeAMapAcrossBatchesGraphsAndTheFloorsWrap) {
  for (const Table table : {Table::kAuto, Table::kDirect, Table::kHashed}) {
    for (const uint32_t floor : {1U, UINT32_MAX - 5000}) {
      Random random(floor);
      LocalIds ids(table, floor);
      for (int batch = 0; batch < 200; ++batch) {
        ExpectLikeAMap(ids, random.Below(2) == 0 ? 500 : 200'000, random);
      }
    }
  }
}

TEST(LocalIdsTest, TreesAreNumberedApartInWhateverOrderTheyCome) {
  Random random(2);
  LocalIds ids;
  for (int batch = 0; batch < 20; ++batch) {
    // Of the trees 0 to 7, only 3 and 4 have a seed of this type.
    ASSERT_OK(ids.Start(300, Ids{7, 7}, 3));
    std::map<std::pair<uint32_t, NodeId>, uint32_t> numbers = {{{3, 7}, 0},
                                                               {{4, 7}, 1}};
    for (int call = 0; call < 6; ++call) {
      const bool assign = call % 3 != 0;
      std::vector<uint32_t> trees;
      for (int run = 0; run < 10; ++run) {
        trees.resize(trees.size() + random.Below(100), random.Below(8));
      }
      std::vector<NodeId> given;
      std::vector<NodeId> expected;
      for (const uint32_t tree : trees) {
        const std::pair key(tree, given.emplace_back(random.Below(300)));
        if (assign) numbers.emplace(key, numbers.size());
        expected.push_back(numbers.contains(key) ? numbers[key]
                                                 : LocalIds::kAbsent);
      }
      ASSERT_OK(assign ? ids.Assign(given, trees.data())
                       : ids.Find(given, trees.data()));
      ASSERT_EQ(given, expected);
    }
    ASSERT_EQ(ids.nodes().size(), numbers.size());
    for (const auto& [key, number] : numbers) {
      ASSERT_EQ(std::pair(ids.trees()[number], ids.nodes()[number]), key);
    }
  }
}

TEST(LocalIdsTest, ASmallBatchOfAHugeGraphUsesLittleMemory) {
  rusage before = {};
  rusage after = {};
  Random random(1);
  LocalIds ids;
  getrusage(RUSAGE_SELF, &before);
  for (int batch = 0; batch < 20; ++batch) {
    ExpectLikeAMap(ids, kMaxNodes, random);
  }
  getrusage(RUSAGE_SELF, &after);
  EXPECT_LT(after.ru_maxrss - before.ru_maxrss, 16 << 10);  // In KiB.
}

TEST(LocalIdsLimitTest, TooManyNodesAreRefused) {
  const Buffer seeds = Must(Reserve((kMaxBatchItems + 1) * sizeof(int64_t)));
  EXPECT_THAT(LocalIds().Start(1, seeds.As<int64_t>(), std::nullopt).message(),
              HasSubstr("nodes of a type"));
}

}  // namespace
}  // namespace aethergraph
