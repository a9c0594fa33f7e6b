// Random mixes of the sampling modes, on a graph whose edges come late, out of
// order and with deletions, against a list of those edges.

#include <algorithm>
#include <memory>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "engine/sampling/sampler.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

constexpr int64_t kCount = 12;
constexpr int64_t kTimes = 40;

struct Edge {
  int64_t id;
  int64_t src;
  int64_t dst;
  int64_t time;
  int64_t weight;
};

class ModesTest : public testing::TestWithParam<uint64_t> {
 protected:
  ModesTest() {
    const InsertEdges first = NewEdges(300);
    StaticGraph graph = Must(StaticGraph::Homogeneous(
        Must(IndexEdges(kCount, kCount, first.src, first.dst))));
    for (const auto& [name, values] : first.attributes) {
      CHECK_OK(graph.SetAttribute(kEdges, name, values));
    }
    store_ = Must(Store::InMemory({graph}));
  }

  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(random_.Below(bound));
  }

  InsertEdges NewEdges(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      edges_.push_back(
          {next_id_++, Below(kCount), Below(kCount), Below(kTimes), Below(3)});
    }
    const auto column = [&](int64_t Edge::* member) {
      return Int64s(std::span(edges_).last(count) |
                    std::views::transform(member) | std::ranges::to<Ids>());
    };
    return {0,
            column(&Edge::src),
            column(&Edge::dst),
            {{"time", column(&Edge::time)}, {"w", column(&Edge::weight)}}};
  }

  void Change() {
    const Edge gone = edges_[random_.Below(edges_.size())];
    std::erase_if(edges_, [&](const Edge& edge) {
      return edge.src == gone.src && edge.dst == gone.dst;
    });
    CHECK_OK(
        store_->Write({{DeleteEdges{0, Int64s({gone.src}), Int64s({gone.dst})},
                        NewEdges(5)}}));
    if (Below(30) == 0) CHECK_OK(store_->Checkpoint());
  }

  SamplingOptions RandomOptions() {
    SamplingOptions options = {
        .fanouts = {{Below(3) == 0 ? kAllNeighbors : Below(30)}},
        .replace = Below(4) == 0,
        .disjoint = true,
        .links = LinkOptions{.exclude_targets = Below(2) == 0}};
    if (Below(4) > 0) {
      options.time = {"time", Below(2) == 0, Below(2) == 0};
      if (Below(2) == 0) options.time->window = Below(kTimes);
    }
    if ((!options.time || !options.time->latest) && Below(2) == 0) {
      options.weight_attribute = "w";
    }
    return options;
  }

  // The ids that may be drawn for `node`, an end of `link`.
  Ids Eligible(const SamplingOptions& options, const Edge& link, int64_t node) {
    std::vector<Edge> found = edges_;
    std::erase_if(found, [&](const Edge& edge) {
      const std::optional<TimeOptions>& time = options.time;
      const int64_t age = link.time - edge.time;
      return edge.dst != node ||
             (options.weight_attribute && edge.weight == 0) ||
             (time && (age < (time->inclusive ? 0 : 1) ||
                       age > time->window.value_or(kTimes))) ||
             (options.links.value_or(LinkOptions()).exclude_targets &&
              std::minmax(edge.src, edge.dst) ==
                  std::minmax(link.src, link.dst));
    });
    if (options.time && options.time->latest) {
      std::ranges::stable_sort(found, {}, &Edge::time);
      std::ranges::reverse(found);
      found.resize(std::min<size_t>(found.size(), options.fanouts[0][0]));
    }
    return found | std::views::transform(&Edge::id) | std::ranges::to<Ids>();
  }

  Random random_{GetParam()};
  std::vector<Edge> edges_;
  int64_t next_id_ = 0;
  std::shared_ptr<Store> store_;
};

// The ids of the edges into the node with this local id.
Ids DrawnFor(const Batch& batch, int64_t node) {
  const Ids ids = IdsOf(batch, kEdges, kEdgeIds);
  const Ids ends = IdsOf(batch, kEdges, kEdgeIndex);
  Ids drawn;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ends[ids.size() + i] == node) drawn.push_back(ids[i]);
  }
  return drawn;
}

TEST_P(ModesTest, DrawsAsManyEligibleEdgesAsItShould) {
  const auto pool = Must(BlockPool::Create(1 << 30));
  Sampler sampler;
  for (int step = 0; step < 300; ++step, Change()) {
    SamplingOptions options = RandomOptions();
    options.seed_type = UINT32_MAX;  // Links take its place.
    const Edge link = {0, Below(kCount), Below(kCount), Below(kTimes)};
    const Batch batch =
        Must(sampler.Sample(*store_->Pin(),
                            {&options,
                             {&link.src, 1},
                             random_.Next(),
                             {&link.dst, 1},
                             {&link.time, options.time ? 1U : 0U}},
                            {*pool, 1 << 30, NeverCancelled}));
    const int64_t fanout = options.fanouts[0][0];
    const bool repeats = options.replace && fanout != kAllNeighbors;
    for (const int64_t end : {0, 1}) {
      const Ids eligible =
          Eligible(options, link, end == 0 ? link.src : link.dst);
      Ids drawn = DrawnFor(batch, end);
      ASSERT_EQ(drawn.size(), repeats && !eligible.empty()
                                  ? fanout
                                  : std::min<size_t>(fanout, eligible.size()));
      if (repeats) {
        std::ranges::sort(drawn);
        drawn.erase(std::ranges::unique(drawn).begin(), drawn.end());
      }
      ASSERT_THAT(drawn, testing::IsSubsetOf(eligible)) << "step " << step;
    }
  }
}

TEST_P(ModesTest, NoLinksOfALaterEdgeTypeGiveAnEmptyBatch) {
  ASSERT_OK(store_->Write(
      {{AddEdgeType{0, "later", 0},
        AddAttribute{{Kind::kEdge, 1}, {"time", DType::kInt64, {}}}}}));
  const auto pool = Must(BlockPool::Create(1 << 30));
  const SamplingOptions options = {.fanouts = {{1}},
                                   .time = TimeOptions{"time"},
                                   .links = LinkOptions{.edge_type = 1}};
  const Batch batch = Must(Sampler().Sample(*store_->Pin(), {&options},
                                            {*pool, 1 << 30, NeverCancelled}));
  EXPECT_THAT(IdsOf(batch, kNodes, kNodeIds), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModesTest, testing::Range<uint64_t>(0, 8));

}  // namespace
}  // namespace aethergraph
