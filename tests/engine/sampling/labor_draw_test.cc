#include "engine/sampling/labor_draw.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

std::vector<uint64_t> Drawn(const std::vector<NodeId>& row, uint64_t fanout,
                            uint64_t seed) {
  std::vector<uint64_t> positions(fanout);
  Scratch<uint64_t> memory;
  CHECK_OK(DrawSmallestKeys(row, 0, fanout, seed, positions.data(), memory));
  return positions;
}

// The fanouts reach both ways of choosing among the candidates, so this also
// shows that those agree on the order of keys.
TEST(LaborDraw, EachFanoutAddsOneEdgeOnEveryInstructionSet) {
  Random random(1);
  for (const size_t degree : {2, 7, 8, 9, 15, 16, 17, 24, 33, 300}) {
    for (const bool parallel_edges : {false, true}) {
      std::vector<NodeId> row(degree);
      std::ranges::iota(row, 0);
      if (parallel_edges) {
        for (NodeId& node : row) node = random.Below(degree / 2);
      }
      const uint64_t seed = random.Next();
      std::vector<uint64_t> fewer;
      for (uint64_t fanout = 1; fanout < degree; ++fanout) {
        SCOPED_TRACE(absl::StrCat(fanout, " of ", degree));
        const std::vector<uint64_t> drawn = Drawn(row, fanout, seed);
        ASSERT_EQ(std::ranges::adjacent_find(drawn, std::greater_equal()),
                  drawn.end());
        ASSERT_LT(drawn.back(), degree);
        ASSERT_TRUE(std::ranges::includes(drawn, fewer));
        ForEachIsa([&] { EXPECT_EQ(Drawn(row, fanout, seed), drawn); });
        fewer = drawn;
      }
    }
  }
}

}  // namespace
}  // namespace aethergraph
