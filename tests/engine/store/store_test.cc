#include "engine/store/store.h"

#include <atomic>
#include <list>
#include <map>
#include <string>
#include <thread>

#include "absl/strings/str_join.h"
#include "engine/sampling/reader.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"

namespace aethergraph {
namespace {

// Checks that changed_nodes lists each node that the model shows differently
// than it did at `epoch`.
void ExpectChangesAreListed(const Snapshot& snapshot, const LiveModel& model,
                            uint64_t epoch,
                            const std::vector<std::string>& before) {
  const auto pool = Must(BlockPool::Create(0));
  const Ids listed =
      IdsOf(Must(Reader().Read(snapshot, ChangedNodesQuery{0, epoch},
                               {*pool, 1 << 30, NeverCancelled})),
            kNodes, kResult);
  const std::vector<std::string> now = model.ShowEachNode();
  for (size_t node = 0; node < now.size(); ++node) {
    if (node < before.size() && before[node] == now[node]) continue;
    EXPECT_THAT(listed, testing::Contains(node));
  }
}

class ModelTest : public testing::TestWithParam<std::tuple<EntryKind, bool>> {};

TEST_P(ModelTest, WritesSnapshotsCheckpointsAndReopeningMatchAPlainModel) {
  const auto [kind, durable] = GetParam();
  for (uint64_t seed = 0; seed < 4; seed += Thinning()) {
    const TempDir temp;
    LiveModel model(kind, seed);
    ASSERT_OK(SaveGraph(temp.path(), model.base()));
    FaultyFileSystem without_syncs(temp.path());
    const LiveOptions options = {.files = &without_syncs};
    std::shared_ptr<Store> store =
        Must(durable ? Store::Open(temp.path(), options)
                     : Store::InMemory(model.base()));
    std::list<std::pair<PinnedSnapshot, std::string>> pins;
    std::map<std::string, std::string> tags;
    Random random(seed);
    for (int step = 0; step < 150; ++step) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", step ", step));
      const std::vector<std::string> before = model.ShowEachNode();
      const WriteBatch batch = model.NextBatch();
      const WriteResult result = Must(store->Write(batch));
      ExpectChangesAreListed(*store->Pin(), model, result.epoch - 1, before);
      const uint64_t choice = random.Below(25);
      if (choice < 4) pins.emplace_back(store->Pin(), model.Show());
      if (choice == 4 || choice == 5) ASSERT_OK(store->Checkpoint());
      if (choice == 7) {
        EXPECT_EQ(Must(store->AddTag(absl::StrCat(step))), result.epoch);
        tags[absl::StrCat(step)] = model.Show();
      }
      if (choice == 8 && tags.size() > 1) {
        ASSERT_OK(store->DropTag(tags.extract(tags.begin()).key()));
      }
      if (choice == 9) {
        const absl::Status purged = store->Purge();
        ASSERT_TRUE(purged.ok() || (!tags.empty() && purged.message().contains(
                                                         "tags still hold")))
            << purged;
      }
      if (durable && (choice == 5 || choice == 6)) {
        ASSERT_EQ(LiveModel::Show(*Must(Store::Load(temp.path()))->Pin()),
                  model.Show());
        pins.clear();
        store.reset();
        store = Must(Store::Open(temp.path(), options));
      }
      for (const auto& [name, shown] : tags) {
        if (choice < 4 || choice > 9) break;
        ASSERT_EQ(LiveModel::Show(*Must(store->PinTag(name))), shown);
      }
      EXPECT_EQ(Must(store->Write(batch)).first_nodes,
                result.first_nodes);  // A retry.
      ASSERT_EQ(LiveModel::Show(*store->Pin()), model.Show());
      while (pins.size() > random.Below(30)) {
        ASSERT_EQ(LiveModel::Show(*pins.front().first), pins.front().second);
        pins.pop_front();
      }
    }
    if (kind == EntryKind::kTimed) EXPECT_TRUE(model.HasTriedEverything());
  }
}

INSTANTIATE_TEST_SUITE_P(All, ModelTest,
                         testing::Combine(testing::Values(EntryKind::kBare,
                                                          EntryKind::kNumbered,
                                                          EntryKind::kTimed),
                                          testing::Bool()));

Batch Sample(const Snapshot& snapshot, const SamplingOptions& options,
             const Ids& seeds) {
  const auto pool = Must(BlockPool::Create(0));
  return Must(Reader().Read(snapshot, SampleQuery{&options, seeds, 1},
                            {*pool, 1 << 30, NeverCancelled}));
}

TEST(StoreTest, ABatchWithOneBadIdChangesNothing) {
  LiveModel model(EntryKind::kBare, 1);
  const auto store = Must(Store::InMemory(model.base()));
  const WriteBatch bad = {{AddNodes{0, 1},
                           InsertEdges{0, Int64s({12}), Int64s({0})},
                           DeleteEdges{0, Int64s({0}), Int64s({13})}}};
  EXPECT_THAT(store->Write(bad),
              Fails(StatusCode::kOutOfRange, "write 3", "destination 13"));
  EXPECT_EQ(LiveModel::Show(*store->Pin()), model.Show());
}

TEST(StoreTest, AHubWithDeletionsAndInsertionsIsSampledUniformly) {
  constexpr int64_t kBase = 1'000'000;
  Ids src(kBase);
  std::ranges::iota(src, 0);
  const auto store = Must(Store::InMemory(
      {GraphOf(kBase + 100'000, src, Ids(kBase))}, {.indexes = Indexes::kIn}));
  std::erase_if(src, [](int64_t id) { return id % 10 != 3; });
  Ids added(100'000);
  std::ranges::iota(added, kBase);
  ASSERT_OK(store->Write(
      {{DeleteEdges{0, Int64s(src), Int64s(Ids(src.size()))},
        InsertEdges{0, Int64s(added), Int64s(Ids(added.size()))}}}));

  const Batch batch = Sample(*store->Pin(), {{{10}}}, Ids(10'000));
  const Ids nodes = IdsOf(batch, kNodes, kNodeIds);
  std::array<double, 11> counts = {};
  for (const int64_t local :
       IdsOf(batch, kEdges, kEdgeIndex) | std::views::take(100'000)) {
    ASSERT_TRUE(nodes[local] >= kBase || nodes[local] % 10 != 3);
    ++counts[nodes[local] / 100'000];
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    EXPECT_NEAR(counts[i], i < 10 ? 9000 : 10'000, 450) << i;
  }
  EXPECT_THAT(store->Pin()->Edges(0, Direction::kOut),
              Fails(StatusCode::kFailedPrecondition, "index"));
}

TEST(StoreTest, MemoryIsHeldBehindAPinAndReusedAfterIt) {
  const auto store = Must(Store::InMemory({RandomGraph(5000, 0, 8)}));
  Random random(1);
  // The same each time, since a row takes memory from its first write on.
  const Array rows = Int64s(RandomIds(1000, 5000, random));
  const auto churn = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      const Array src = Int64s(RandomIds(1000, 5000, random));
      const Array dst = Int64s(RandomIds(1000, 5000, random));
      CHECK_OK(store->Write(
          {{InsertEdges{0, src, dst},
            UpdateFeatures{
                kNodes,
                rows,
                {"x", ArrayOf(DType::kFloat32, std::vector<float>(8000),
                              {1000, 8})}}}}));
      CHECK_OK(store->Write({{DeleteEdges{0, src, dst}}}));
    }
    return store->Pin()->bytes();
  };
  const uint64_t steady = churn(5);
  EXPECT_EQ(churn(50), steady);
  std::optional<PinnedSnapshot> pin(store->Pin());
  const uint64_t held = churn(50);
  EXPECT_GT(held, steady + (4 << 20));
  pin.reset();
  EXPECT_LT(churn(50), held);
  pin.emplace(store->Pin());  // It cannot see what follows a checkpoint.
  ASSERT_OK(store->Checkpoint());
  EXPECT_EQ(churn(50), steady);
}

TEST(StoreTest, APinDoesNotHoldTheEdgesThatComeAndGoAfterIt) {
  const auto store = Must(Store::InMemory({RandomGraph(5000, 0, 8)}));
  Random random(1);
  const auto churn = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      const Array src = Int64s(RandomIds(1000, 5000, random));
      const Array dst = Int64s(RandomIds(1000, 5000, random));
      CHECK_OK(store->Write({{InsertEdges{0, src, dst}}}));
      CHECK_OK(store->Write({{DeleteEdges{0, src, dst}}}));
    }
    return store->Pin()->bytes();
  };
  const PinnedSnapshot pin = store->Pin();
  const uint64_t held = churn(50);
  EXPECT_EQ(churn(100), held);
}

// Write k moves every node's one in-edge to come from k % kNodeCount, and fills
// every row with k, so a batch shows one k throughout or is wrong.
TEST(StoreTest, ReadersSeeWholeTransactionsWhileWritesAndCheckpointsGoOn) {
  constexpr int64_t kNodeCount = 40;
  constexpr uint64_t kDim = 37;
  Ids all(kNodeCount);
  std::ranges::iota(all, 0);
  const auto rows = [&](int64_t k) {
    return ArrayOf(DType::kInt64, Ids(kNodeCount * kDim, k),
                   {kNodeCount, kDim});
  };
  const auto from = [&](int64_t k) {
    return Int64s(Ids(kNodeCount, k % kNodeCount));
  };
  StaticGraph base = GraphOf(kNodeCount, Ids(kNodeCount), all);
  ASSERT_OK(base.SetAttribute(kNodes, "x", rows(0)));
  const TempDir temp;
  ASSERT_OK(SaveGraph(temp.path(), {base}));
  FaultyFileSystem without_syncs(temp.path());
  std::atomic<int> checkpoints = 0;
  const auto count = [&](const absl::Status& status) {
    checkpoints += status.ok();
  };
  const auto store = Must(Store::Open(temp.path(), {.checkpoint_bytes = 200'000,
                                                    .on_checkpoint = count,
                                                    .files = &without_syncs}));

  const SamplingOptions options = {{{-1}}};
  const PinnedSnapshot first = store->Pin();
  const std::string first_bytes = BytesOf(Sample(*first, options, all));
  std::vector<std::jthread> readers(3);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Batch batch = Sample(*store->Pin(), options, all);
        const auto k = static_cast<int64_t>(batch.epoch);
        Ids edge_index(kNodeCount, k % kNodeCount);
        edge_index.insert(edge_index.end(), all.begin(), all.end());
        ASSERT_EQ(IdsOf(batch, kEdges, kEdgeIndex), edge_index);
        ASSERT_EQ(std::ranges::count(
                      batch.FindAttribute(kNodes, "x")->As<int64_t>(), k),
                  kNodeCount * kDim);
        ASSERT_TRUE(BytesOf(Sample(*first, options, all)) == first_bytes);
      }
    });
  }
  for (int64_t k = 1; k <= 1500 || (checkpoints < 3 && k < 100'000); ++k) {
    ASSERT_OK(
        store->Write({{DeleteEdges{0, from(k - 1), Int64s(all)},
                       UpdateFeatures{kNodes, Int64s(all), {"x", rows(k)}},
                       InsertEdges{0, from(k), Int64s(all)}}}));
  }
  EXPECT_GE(checkpoints, 3);
}

// Each writer names the same new users, and adds 1 to each of them.
TEST(StoreTest, WritersShareNewNodesAndRowsWhileTagsAndPurgesGoOn) {
  constexpr int64_t kUsers = 150;
  constexpr int kWriters = 4;
  const TempDir temp;
  FaultyFileSystem without_syncs(temp.path());
  const auto store = Must(Store::Open(temp / "new", {.files = &without_syncs}));
  ASSERT_OK(store->Write({{AddIdMap{0, ExternalIds::kText},
                           AddAttribute{kNodes, {"x", DType::kInt64, {}}}}}));
  std::jthread keeper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const PinnedSnapshot before = store->Pin();
      const std::string shown = LiveModel::Show(*before);
      const uint64_t epoch = Must(store->AddTag("run"));
      EXPECT_OK(store->Purge());
      EXPECT_EQ(Must(store->PinTag("run"))->epoch(), epoch);
      EXPECT_OK(store->DropTag("run"));
      EXPECT_EQ(LiveModel::Show(*before), shown);
    }
  });
  std::vector<std::jthread> writers(kWriters);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      for (int64_t user = 0; user < kUsers; ++user) {
        EXPECT_OK(store->Write({{UpdateFeatures{kNodes,
                                                {},
                                                {"x", Int64s({1})},
                                                External::Numbers({user}),
                                                /*add=*/true}}}));
      }
    });
  }
  writers.clear();
  EXPECT_THAT(LiveModel::Show(*store->Pin()),
              HasSubstr("column x: " +
                        absl::StrJoin(Ids(kUsers, kWriters), " ") + "\n"));
}

TEST(StoreTest, ConcurrentWritersShareSyncsAndEachKeyAppliesOnce) {
  const TempDir temp;
  FaultyFileSystem files(temp.path());
  const auto store = Must(Store::Open(temp / "new", {.files = &files}));
  int calls = 0;
  files.OnCall([&] {
    return ++calls, std::this_thread::sleep_for(std::chrono::milliseconds(1)),
           0;
  });
  std::vector<std::jthread> writers(16);
  for (size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::jthread([&, i] {
      for (int j = 0; j < 20; ++j) {
        const WriteResult result =
            Must(store->Write({{AddNodes{0, 1}}, absl::StrCat(i / 2, "-", j)}));
        EXPECT_THAT(result.first_nodes, ElementsAre(result.epoch - 1));
        EXPECT_GE(store->Pin()->epoch(), result.epoch);
      }
    });
  }
  writers.clear();
  EXPECT_EQ(store->Pin()->schema()[kNodes].count, 160);
  EXPECT_LT(calls, 160 * 4);  // A frame of its own takes four.
}

}  // namespace
}  // namespace aethergraph
