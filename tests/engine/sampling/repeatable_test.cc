// The same epoch gives the same bytes in every mode of sampling, whenever
// checkpoints ran, and after reopening or a backup.

#include <cmath>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "engine/sampling/patch_cache.h"
#include "engine/sampling/sampler.h"
#include "engine/store/store.h"
#include "tests/support/graphs.h"

namespace aethergraph {
namespace {

constexpr int64_t kTimes = 25;  // Few, so that many edges tie.

// Nodes have the time `born`. Unless edges are bare, they have the weight `w`
// and the time `seen`, which does not order the stored rows as `time` does.
class RepeatableTest
    : public testing::TestWithParam<std::tuple<EntryKind, uint64_t>> {
 protected:
  void Create(size_t edges) {
    const InsertEdges first = NewEdges(edges);
    StaticGraph graph = Must(StaticGraph::Homogeneous(
        Must(IndexEdges(nodes_, nodes_, first.src, first.dst))));
    for (const auto& [name, values] : first.attributes) {
      CHECK_OK(graph.SetAttribute(kEdges, name, values));
    }
    CHECK_OK(graph.SetAttribute(kNodes, "born", Times(nodes_)));
    CHECK_OK(SaveGraph(temp_ / "graph", {graph}, Indexes::kBoth));
    never_merged_ = Must(Store::InMemory({graph}));
    always_merged_ = Must(Store::InMemory({graph}));
    Reopen();
  }

  void Reopen() {
    durable_.reset();
    durable_ = Must(Store::Open(temp_ / "graph", {.auto_checkpoint = false}));
  }

  int64_t Below(uint64_t bound) {
    return static_cast<int64_t>(random_.Below(bound));
  }
  Array Times(size_t count) {
    return Int64s(RandomIds(count, kTimes, random_));
  }

  // Low ids are much more likely, so that there are hubs.
  Ids SomeNodes(size_t count) {
    Ids nodes(count);
    for (int64_t& node : nodes) {
      do {
        node = Below(Below(Below(nodes_) + 1) + 1);
      } while (std::ranges::contains(deleted_, node));
    }
    return nodes;
  }

  // Now and then a weight dwarfs all the others of its row.
  Array Weights(size_t count) {
    std::vector<double> weights(count);
    for (double& weight : weights) {
      weight = std::ldexp(static_cast<double>(Below(5)) / 3,
                          Below(40) == 0 ? static_cast<int>(Below(30)) : 0);
    }
    return ArrayOf(DType::kFloat64, weights);
  }

  InsertEdges NewEdges(size_t count) {
    InsertEdges insert = {0, Int64s(SomeNodes(count)),
                          Int64s(SomeNodes(count))};
    if (kind_ == EntryKind::kBare) return insert;
    insert.attributes = {{"w", Weights(count)}, {"seen", Times(count)}};
    if (kind_ == EntryKind::kTimed) {
      insert.attributes.push_back({"time", Times(count)});
    }
    return insert;
  }

  Operation NextOperation() {
    const uint64_t ids = durable_->Pin()->schema().PublicIdBound(kEdges);
    const bool has_ids = kind_ != EntryKind::kBare && ids > 0;
    const auto some_edges = [&] { return Int64s(RandomIds(2, ids, random_)); };
    switch (Below(14)) {
      case 0:
      case 1:
        return DeleteEdges{0, Int64s(SomeNodes(8)), Int64s(SomeNodes(8))};
      case 2:
        return UpdateFeatures{kNodes, Int64s(SomeNodes(1)), {"born", Times(1)}};
      case 3:
        nodes_ += 2;
        return AddNodes{0, 2};
      case 4:
        deleted_.push_back(SomeNodes(1)[0] + 5 * Below(2));
        deleted_.back() %= static_cast<int64_t>(nodes_);
        return DeleteNodes{0, Int64s({deleted_.back()})};
      case 5:
        if (!has_ids) break;
        return DeleteEdgesById{0, some_edges()};
      case 6:
        if (!has_ids) break;
        return UpdateFeatures{kEdges, some_edges(), {"w", Weights(2)}};
      case 7:
        if (!has_ids) break;
        return UpdateFeatures{kEdges, some_edges(), {"seen", Times(2)}};
      case 8:
        if (kind_ != EntryKind::kTimed) break;
        return DeleteEdgesBefore{0, Below(4)};
      default:
    }
    return NewEdges(Below(30));
  }

  void Write(const Operation& operation) {
    for (const auto& store : {never_merged_, always_merged_, durable_}) {
      CHECK_OK(store->Write({{operation}}));
    }
    CHECK_OK(always_merged_->Checkpoint());
  }

  SamplingOptions RandomOptions() {
    const auto fanout = [&] { return Below(Below(3) == 0 ? 40 : 4); };
    SamplingOptions options = {
        .fanouts = {{Below(5) == 0 ? kAllNeighbors : fanout(), Below(4)}},
        .direction = Below(2) == 0 ? Direction::kIn : Direction::kOut,
        .replace = Below(4) == 0,
        .disjoint = Below(2) == 0};
    const std::vector<std::string> times = {"born", "seen", "time"};
    if (Below(3) > 0) {
      options.time = {times[Below(std::to_underlying(kind_) + 1)],
                      Below(3) == 0, Below(2) == 0};
      if (Below(2) == 0) options.time->window = Below(kTimes);
    }
    if (kind_ != EntryKind::kBare && Below(2) == 0) {
      options.weight_attribute = "w";
    }
    if (Below(3) == 0) {
      options.links = {.negatives = static_cast<Negatives>(Below(3)),
                       .strict = Below(2) == 0,
                       .exclude_targets = Below(2) == 0};
    }
    if (!options.has_trees()) {
      options.subgraph = static_cast<Subgraph>(Below(3));
    }
    return options;
  }

  // Expects each of the stores to answer as the one without a delta does.
  void ExpectTheSame(const std::vector<std::shared_ptr<Store>>& stores) {
    const SamplingOptions options = RandomOptions();
    const size_t count = 1 + Below(Below(4) == 0 ? 40 : 4);
    const Ids seeds = SomeNodes(count);
    const Ids destinations = SomeNodes(options.links ? count : 0);
    const Ids times = RandomIds(options.time ? count : 0, kTimes, random_);
    const SampleQuery query = {&options, seeds, random_.Next(), destinations,
                               times};
    const auto bytes_from = [&](const Store& store) {
      const absl::StatusOr<Batch> batch = sampler_.Sample(
          *store.Pin(), query, {*pool_, 1 << 30, NeverCancelled});
      if (batch.ok()) return BytesOf(*batch);
      EXPECT_THAT(batch.status().message(), HasSubstr("no negative"));
      return batch.status().ToString();
    };
    const std::string expected = bytes_from(*always_merged_);
    for (size_t i = 0; i < stores.size(); ++i) {
      ASSERT_TRUE(bytes_from(*stores[i]) == expected)
          << "store " << i << " at epoch " << stores[i]->Pin()->epoch();
    }
  }

  std::shared_ptr<Store> Backup() {
    const Path path = temp_ / "backup";
    std::filesystem::remove_all(path);
    CHECK_OK(WriteBackup(path, [&](FileSink sink) {
      return never_merged_->BackUp(1 << 20, sink);
    }));
    return Must(Store::Load(path));
  }

  void ChangeAndCompare(int steps) {
    for (int step = 1; step <= steps; ++step) {
      Write(NextOperation());
      if (Below(12) == 0) CHECK_OK(durable_->Checkpoint());
      if (Below(12) == 0) Reopen();
      std::vector stores = {never_merged_, durable_};
      if (step % 20 == 0) stores.push_back(Backup());
      for (int i = 0; i < 4; ++i) {
        ASSERT_NO_FATAL_FAILURE(ExpectTheSame(stores));
      }
    }
  }

  const EntryKind kind_ = std::get<0>(GetParam());
  Random random_{std::get<1>(GetParam())};
  const TempDir temp_;
  uint64_t nodes_ = 60;
  Ids deleted_;
  std::shared_ptr<Store> never_merged_;
  std::shared_ptr<Store> always_merged_;
  std::shared_ptr<Store> durable_;
  const std::shared_ptr<BlockPool> pool_ = Must(BlockPool::Create(1 << 30));
  Sampler sampler_;
};

TEST_P(RepeatableTest, AfterChangesToAnImport) {
  Create(800);
  ChangeAndCompare(80);
}

TEST_P(RepeatableTest, AfterChangesToAGraphWithoutEdges) {
  Create(0);
  ChangeAndCompare(40);
}

TEST_P(RepeatableTest, AfterMostValuesAreOverwritten) {
  Create(800);
  ChangeAndCompare(5);
  Write(UpdateFeatures{kNodes, Int64s(SomeNodes(200)), {"born", Times(200)}});
  if (kind_ != EntryKind::kBare) {
    Write(UpdateFeatures{
        kEdges, Int64s(RandomIds(700, 800, random_)), {"w", Weights(700)}});
  }
  ChangeAndCompare(10);
}

TEST_P(RepeatableTest, WithDeepTrees) {
  nodes_ = 1000;
  Create(5000);
  Write(NewEdges(20000));
  Write(DeleteEdges{0, Int64s(SomeNodes(3000)), Int64s(SomeNodes(3000))});
  ChangeAndCompare(4);
}

TEST_P(RepeatableTest, WhenAHubWithManyChangesIsDrawnFromAgain) {
  nodes_ = 4 * PatchCache::kMinRuns;
  Create(5000);
  SamplingOptions options = {.fanouts = {{5}}};
  if (kind_ != EntryKind::kBare) options.weight_attribute = "w";
  const Ids seeds = {0, 1, 0};
  for (int step = 0; step < 4; ++step) {
    InsertEdges insert = NewEdges(nodes_);
    insert.src = Int64s(RandomIds(nodes_, nodes_, random_));
    insert.dst = Int64s(Ids(nodes_, 0));
    Write(insert);
    // From here on the two stores with changes have different bases.
    if (step == 1) ASSERT_OK(durable_->Compact());
    for (uint64_t seed = 0; seed < 3; ++seed) {
      const auto sample = [&](const Store& store) {
        return BytesOf(
            Must(sampler_.Sample(*store.Pin(), {&options, seeds, seed},
                                 {*pool_, 1 << 30, NeverCancelled})));
      };
      EXPECT_TRUE(sample(*never_merged_) == sample(*always_merged_));
      EXPECT_TRUE(sample(*durable_) == sample(*always_merged_));
    }
  }
}

TEST_P(RepeatableTest, AfterAnotherAttributeTakesTheColumnOfATime) {
  Create(800);
  const auto sample_by = [&](const Store& store) {
    SamplingOptions options = {.fanouts = {{3}}};
    options.time = {"t"};
    const Ids seeds = {0, 1, 2};
    const Ids times(seeds.size(), kTimes / 2);
    return BytesOf(
        Must(sampler_.Sample(*store.Pin(), {&options, seeds, 1, {}, times},
                             {*pool_, 1 << 30, NeverCancelled})));
  };
  Write(AddAttribute{kNodes, {"t", DType::kInt64}});
  sample_by(*durable_);
  Write(DropAttribute{kNodes, "t"});
  Write(AddAttribute{kNodes, {"wide", DType::kInt64, {2}}});
  ASSERT_OK(durable_->Compact());
  Write(DropAttribute{kNodes, "wide"});
  Write(ReplaceAttribute{kNodes, {"t", Times(nodes_)}});
  EXPECT_TRUE(sample_by(*durable_) == sample_by(*always_merged_));
}

INSTANTIATE_TEST_SUITE_P(Kinds, RepeatableTest,
                         testing::Combine(testing::Values(EntryKind::kBare,
                                                          EntryKind::kNumbered,
                                                          EntryKind::kTimed),
                                          testing::Range<uint64_t>(0, 2)));

}  // namespace
}  // namespace aethergraph
