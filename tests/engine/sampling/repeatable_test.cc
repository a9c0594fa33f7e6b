// The same epoch gives the same bytes in every mode of sampling, whenever
// checkpoints ran, and after reopening or a backup.

#include <cmath>
#include <memory>
#include <ranges>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "engine/sampling/hub_rows.h"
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
  void Create(size_t edges) { Create(NewEdges(edges), Indexes::kBoth); }

  void Create(const InsertEdges& first, Indexes stored) {
    StaticGraph graph = Must(StaticGraph::Homogeneous(
        Must(IndexEdges(nodes_, nodes_, first.src, first.dst))));
    for (const auto& [name, values] : first.attributes) {
      CHECK_OK(graph.SetAttribute(kEdges, name, values));
    }
    CHECK_OK(graph.SetAttribute(kNodes, "born", Times(nodes_)));
    if (stored != Indexes::kBoth) {
      // The base must be large, or a checkpoint merges every change.
      constexpr uint64_t kBallast = uint64_t{1} << 18;
      CHECK_OK(graph.AddNodeType("ballast", kBallast));
      CHECK_OK(graph.SetAttribute({Kind::kNode, 1}, "born", Times(kBallast)));
    }
    CHECK_OK(SaveGraph(temp_ / "graph", {graph}, stored));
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
    ExpectTheSameOnAllProcessors(expected);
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

TEST_P(RepeatableTest, InADirectionWithoutAnIndexAfterACheckpoint) {
  Create(NewEdges(800), Below(2) == 0 ? Indexes::kIn : Indexes::kOut);
  int carried = 0;
  for (int step = 0; step < 25; ++step) {
    Write(NextOperation());
    ASSERT_OK(durable_->Checkpoint());
    if (Below(3) == 0) Reopen();
    carried += durable_->Pin()->changed() ? 1 : 0;
    for (int i = 0; i < 6; ++i) {
      ASSERT_NO_FATAL_FAILURE(ExpectTheSame({durable_}));
    }
  }
  EXPECT_GT(carried, 10);
}

// Node 0 has so many changes that its weights are summed in its trees.
class HubTest : public RepeatableTest {
 protected:
  static constexpr size_t kMany = 4 * HubRows::kMinEdits;

  HubTest() { nodes_ = 8 * kMany; }

  InsertEdges NewHubEdges(size_t count) {
    InsertEdges insert = NewEdges(count);
    insert.src = Int64s(RandomIds(count, nodes_, random_));
    insert.dst = Int64s(Ids(count, 0));
    return insert;
  }

  Array SomeEdges(size_t count) {
    const uint64_t ids = durable_->Pin()->schema().PublicIdBound(kEdges);
    return Int64s(RandomIds(count, ids, random_));
  }

  absl::StatusOr<Batch> Draw(const Snapshot& snapshot, uint64_t seed,
                             Sampler& sampler) const {
    SamplingOptions options = {.fanouts = {{7}}, .replace = seed % 2 == 0};
    options.weight_attribute = "w";
    const Ids seeds = {0, 1, 0};
    Ids times;
    if (kind_ == EntryKind::kTimed && seed % 3 > 0) {
      options.time = {"time", seed % 5 == 0};
      if (seed % 3 == 1) options.time->window = kTimes / 3;
      times = {kTimes / 2, kTimes, static_cast<int64_t>(seed) % kTimes};
    }
    return sampler.Sample(snapshot, {&options, seeds, seed, {}, times},
                          {*pool_, 1 << 30, NeverCancelled});
  }

  std::string Draws(const Snapshot& snapshot, Sampler& sampler) const {
    std::string bytes;
    for (uint64_t seed = 0; seed < 12; ++seed) {
      bytes += BytesOf(Must(Draw(snapshot, seed, sampler)));
    }
    return bytes;
  }

  // Writes, and expects the stores with changes to draw as the one without.
  void WriteAndCompare(const Operation& operation) {
    Write(operation);
    const std::string expected = Draws(*always_merged_->Pin(), sampler_);
    EXPECT_TRUE(Draws(*never_merged_->Pin(), sampler_) == expected);
    EXPECT_TRUE(Draws(*durable_->Pin(), sampler_) == expected);
    history_.emplace_back(never_merged_->Pin(), expected);
  }

  // The epochs share their trees, and so take each other's sums away.
  void ExpectEveryEpochStillDrawsTheSame() {
    const auto draw_all = [&](Sampler& sampler) {
      for (const auto& [snapshot, expected] : history_ | std::views::reverse) {
        EXPECT_TRUE(Draws(*snapshot, sampler) == expected) << snapshot->epoch();
      }
    };
    const std::jthread other([&] { draw_all(*std::make_unique<Sampler>()); });
    draw_all(sampler_);
  }

  std::vector<std::pair<PinnedSnapshot, std::string>> history_;
};

TEST_P(HubTest, AfterInsertsDeletesAndOverwrites) {
  Create(NewHubEdges(2 * kMany), Indexes::kBoth);
  for (int step = 0; step < 4; ++step) {
    WriteAndCompare(NewHubEdges(kMany));
    WriteAndCompare(DeleteEdgesById{0, SomeEdges(kMany / 2)});
    WriteAndCompare(NewHubEdges(1));
    // From here on the two stores with changes have different bases.
    if (step == 1) ASSERT_OK(durable_->Compact());
    if (step == 0) continue;
    WriteAndCompare(UpdateFeatures{kEdges, SomeEdges(40), {"w", Weights(40)}});
  }
  ExpectEveryEpochStillDrawsTheSame();
}

TEST_P(HubTest, AsItsScaleChanges) {
  InsertEdges first = NewHubEdges(kMany);
  std::ranges::fill(first.attributes[0].values.As<double>().first(4), 1e40);
  Create(first, Indexes::kBoth);
  WriteAndCompare(NewHubEdges(kMany));
  WriteAndCompare(DeleteEdgesById{0, Int64s({0, 1, 2, 3})});
  InsertEdges heavy = NewHubEdges(8);
  std::ranges::fill(heavy.attributes[0].values.As<double>(), 1e20);
  WriteAndCompare(heavy);
  WriteAndCompare(DeleteEdges{0, heavy.src, heavy.dst});
  ExpectEveryEpochStillDrawsTheSame();
}

TEST_P(HubTest, AfterMostWeightsAreOverwritten) {
  Create(NewHubEdges(2 * kMany), Indexes::kBoth);
  WriteAndCompare(
      UpdateFeatures{kEdges, SomeEdges(kMany), {"w", Weights(kMany)}});
  WriteAndCompare(NewHubEdges(kMany));
  WriteAndCompare(DeleteEdgesById{0, SomeEdges(kMany / 2)});
}

TEST_P(HubTest, WithoutABase) {
  Create(0);
  for (int step = 0; step < 3; ++step) {
    WriteAndCompare(NewHubEdges(kMany));
    WriteAndCompare(DeleteEdgesById{0, SomeEdges(kMany / 4)});
  }
  ExpectEveryEpochStillDrawsTheSame();
}

TEST_P(HubTest, AnInvalidWeightIsReportedUntilItIsDeleted) {
  Create(NewHubEdges(kMany), Indexes::kBoth);
  WriteAndCompare(NewHubEdges(kMany));
  InsertEdges bad = NewHubEdges(1);
  Write(DeleteEdges{0, bad.src, bad.dst});
  bad.attributes[0].values.As<double>()[0] = -1;
  Write(bad);
  EXPECT_THAT(Draw(*never_merged_->Pin(), 0, sampler_),
              Fails(StatusCode::kInvalidArgument, "has the weight -1"));
  WriteAndCompare(DeleteEdges{0, bad.src, bad.dst});
}

INSTANTIATE_TEST_SUITE_P(
    Kinds, HubTest,
    testing::Combine(testing::Values(EntryKind::kNumbered, EntryKind::kTimed),
                     testing::Range<uint64_t>(0, 2, Thinning())));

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

INSTANTIATE_TEST_SUITE_P(
    Kinds, RepeatableTest,
    testing::Combine(testing::Values(EntryKind::kBare, EntryKind::kNumbered,
                                     EntryKind::kTimed),
                     testing::Range<uint64_t>(0, 2, Thinning())));

}  // namespace
}  // namespace aethergraph
