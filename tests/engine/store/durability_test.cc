#include <cerrno>
#include <chrono>
#include <future>
#include <set>
#include <string>
#include <vector>

#include "engine/formats/log_file.h"
#include "engine/store/store.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"

namespace aethergraph {
namespace {

std::string Reopened(const Path& directory) {
  FaultyFileSystem without_syncs(directory);
  const auto store = Must(Store::Open(
      directory, {.auto_checkpoint = false, .files = &without_syncs}));
  return LiveModel::Show(*store->Pin());
}

constexpr std::string_view kSteps = "owwwtcwwowtwpdcowww";
constexpr uint64_t kMostOperations = 20;

// Returns the first seed whose writes have every kind of operation.
uint64_t ThoroughSeed() {
  static const uint64_t found = [] {
    for (uint64_t seed = 0;; ++seed) {
      CHECK_LT(seed, 100'000U) << "LiveModel lacks a kind of operation";
      LiveModel model(EntryKind::kTimed, seed);
      for (const char step : kSteps) {
        if (step == 'w') model.NextBatch(kMostOperations);
      }
      if (model.HasTriedEverything()) return seed;
    }
  }();
  return found;
}

// Writes, checkpoints, tags, purges and reopenings, until one of them fails.
class Scenario {
 public:
  Scenario() { states_.push_back(model_.Show()); }

  FaultyFileSystem& files() { return files_; }
  const LiveModel& model() const { return model_; }

  absl::Status Run() {
    for (const char step : kSteps) {
      if (step == 'o') {
        store_.reset();
        AG_ASSIGN_OR_RETURN(
            store_, Store::Open(temp_.path(),
                                {.auto_checkpoint = false, .files = &files_}));
      } else if (step == 'c') {
        store_->Checkpoint().IgnoreError();  // Writes must go on regardless.
      } else if (step == 'p') {
        store_->Purge().IgnoreError();
      } else if (step == 't') {
        const std::string name = absl::StrCat(acknowledged_);
        if (store_->AddTag(name).ok()) tags_.insert(name);
      } else if (step == 'd') {
        if (!tags_.empty()) {
          store_->DropTag(tags_.extract(tags_.begin()).value()).IgnoreError();
        }
      } else {
        const WriteBatch batch = model_.NextBatch(kMostOperations);
        states_.push_back(model_.Show());
        AG_RETURN_IF_ERROR(store_->Write(batch).status());
        ++acknowledged_;
      }
    }
    return absl::OkStatus();
  }

  // Every acknowledged batch is there, and the one in flight whole or not at
  // all.
  void ExpectWholeAfterAPowerCut() {
    const TempDir image;
    files_.CrashTo(image.path(), random_);
    EXPECT_THAT(Reopened(image.path()),
                testing::AnyOf(states_[acknowledged_], states_.back()));
    const auto store = Must(Store::Load(image.path()));
    const TagEpochs found = Must(store->ListTags());
    for (const std::string& name : tags_) EXPECT_TRUE(found.contains(name));
    for (const auto& [name, epoch] : found) {
      EXPECT_EQ(LiveModel::Show(*Must(store->PinTag(name))), states_[epoch]);
    }
  }

  void ExpectReadsButNoWrites() {
    if (store_ == nullptr) return;
    EXPECT_EQ(LiveModel::Show(*store_->Pin()), states_[acknowledged_]);
    EXPECT_THAT(store_->Write({}).status().message(),
                HasSubstr("writes have stopped"));
    store_.reset();
    EXPECT_THAT(Reopened(temp_.path()),
                testing::AnyOf(states_[acknowledged_], states_.back()));
  }

  // What a reopened graph shows after a failure, later writes may build on.
  void ExpectWholeAfterReopeningAndAPowerCut() {
    store_.reset();
    store_ = Must(Store::Open(temp_.path(),
                              {.auto_checkpoint = false, .files = &files_}));
    ASSERT_OK(store_->Write({{AddNodes{0, 1}}}));
    acknowledged_ = states_.size();
    states_.push_back(LiveModel::Show(*store_->Pin()));
    ExpectWholeAfterAPowerCut();
  }

 private:
  const Path& Saved() {
    CHECK_OK(SaveGraph(temp_.path(), model_.base()));
    return temp_.path();
  }

  const TempDir temp_;
  LiveModel model_{EntryKind::kTimed, ThoroughSeed()};
  FaultyFileSystem files_{Saved()};
  Random random_{1};
  std::shared_ptr<Store> store_;
  std::vector<std::string> states_;
  size_t acknowledged_ = 0;
  std::set<std::string> tags_;  // Those that were acknowledged.
};

TEST(DurabilityTest, APowerCutAtAnyCallLosesNothingAcknowledged) {
  Scenario scenario;
  size_t cuts = 0;
  scenario.files().OnCall([&] {
    for (int i = 0; i < 4; ++i) {
      if (cuts++ % Thinning() == 0) scenario.ExpectWholeAfterAPowerCut();
    }
    return 0;
  });
  ASSERT_OK(scenario.Run());
  EXPECT_TRUE(scenario.model().HasTriedEverything());
  scenario.ExpectWholeAfterAPowerCut();
}

TEST(DurabilityTest, AFailureOfAnyCallLosesNothingAcknowledged) {
  size_t call = 0;
  for (bool failed = true; failed; call += Thinning()) {
    SCOPED_TRACE(call);
    Scenario scenario;
    scenario.files().FailAfter(call, call % 2 == 0 ? EIO : ENOSPC);
    const absl::Status status = scenario.Run();
    failed = scenario.files().failed();
    scenario.ExpectWholeAfterAPowerCut();
    if (!status.ok()) scenario.ExpectReadsButNoWrites();
    if (failed) scenario.ExpectWholeAfterReopeningAndAPowerCut();
  }
  EXPECT_GT(call, 100);
}

// A base with a dropped row and an edge without an id, and a log with one of
// each operation, in three frames.
void WriteGolden(const Path& directory) {
  const auto store = Must(Store::Open(directory));
  CHECK_OK(WriteRepeatably(
      *store,
      {{AddNodes{0, 3}, AddEdgeType{0, "bare", 0},
        InsertEdges{1, Int64s({2}), Int64s({0})},
        AddAttribute{kEdges, {"time", DType::kInt64, {}}},
        InsertEdges{
            0, Int64s({0, 2}), Int64s({2, 1}), {{"time", Int64s({3, 4})}}},
        DeleteEdges{0, Int64s({0}), Int64s({2})}},
       "first"}));
  CHECK_OK(store->Checkpoint());
  CHECK_OK(WriteRepeatably(*store,
                           {{AddNodeType{"other"}, AddEdgeType{0, "also", 0},
                             AddAttribute{kNodes, {"x", DType::kInt64, {}}}}}));
  CHECK_OK(WriteRepeatably(
      *store,
      {{AddNodes{0, 1},
        InsertEdges{
            0, Int64s({0, 1}), Int64s({1, 3}), {{"time", Int64s({5, 6})}}}},
       "second"}));
  CHECK_OK(WriteRepeatably(
      *store, {{DeleteEdges{0, Int64s({0}), Int64s({1})},
                UpdateFeatures{kNodes, Int64s({2}), {"x", Int64s({7})}}}}));
}

constexpr char kGolden[] = "tests/golden/live-v1";

TEST(LogTest, ReadsAndWritesTheGoldenDirectory) {
  const auto store = Must(Store::Load(kGolden));
  EXPECT_EQ(LiveModel::Show(*store->Pin()),
            "epoch 4, 3 edges\n0 in 1>3 #3=6\n0 in 2>1 #1=4\n0 out 1>3 #3=6\n0 "
            "out 2>1 #1=4\n1 in 2>0 #-1=0\n1 out 2>0 #-1=0\ncolumn x: 0 0 7 0");
  const TempDir temp;
  WriteGolden(temp.path());
  for (const auto& file : std::filesystem::directory_iterator(kGolden)) {
    EXPECT_EQ(ReadBytes(temp.path() / file.path().filename()), ReadBytes(file))
        << file;
  }
}

TEST(LogTest, CursorsOutlastCheckpointsReopeningAndSaving) {
  constexpr char kWithCursors[] = "tests/golden/live-v3";
  const TempDir temp;
  const auto store = Must(Store::Open(temp / "live"));
  ASSERT_OK(WriteRepeatably(
      *store, {.cursors = {{"kept", 1}, {"moved", 2}, {"gone", 3}}}));
  const PinnedSnapshot early = store->Pin();
  // The golden directory has no file from before its checkpoint.
  for (const std::string& name : Must(ReadManifest(temp / "live")).files()) {
    std::filesystem::remove(temp / "live" / name);
  }
  ASSERT_OK(store->Checkpoint());
  ASSERT_OK(WriteRepeatably(
      *store, {{AddNodes{0, 1}}, "", {{"moved", 4}, {"gone", std::nullopt}}}));
  EXPECT_FALSE(
      WriteRepeatably(*store, {{AddNodes{9, 1}}, "", {{"kept", 5}}}).ok());
  EXPECT_EQ(early->cursors().at("moved"), 2);
  ASSERT_OK(store->Save(temp / "saved"));
  for (const Path& path : {temp / "live", temp / "saved", Path(kWithCursors)}) {
    EXPECT_EQ(Must(Store::Load(path))->Pin()->cursors(),
              (Cursors{{"kept", 1}, {"moved", 4}}));
  }
  for (const auto& file : std::filesystem::directory_iterator(kWithCursors)) {
    EXPECT_EQ(ReadBytes(temp / "live" / file.path().filename()),
              ReadBytes(file))
        << file;
  }
}

// A manifest with deleted nodes, a mirror and a tag, and a log with each
// operation that version 2 added.
void WriteGoldenWithTags(const Path& directory) {
  const auto store = Must(Store::Open(directory));
  const External users = External::Texts({"ann", "bob", "cy"});
  CHECK_OK(WriteRepeatably(
      *store, {{AddIdMap{0, ExternalIds::kText}, AddExternalNodes{0, users},
                AddAttribute{kEdges, {"time", DType::kInt64, {}}},
                AddEdgeType{0, "back", 0}, SetReverse{0, 1},
                InsertEdges{0,
                            Int64s({0, 0, 0, 2}),
                            Int64s({1, 1, 1, 0}),
                            {{"time", Int64s({1, 2, 3, 4})}}},
                DeleteNodes{0, Int64s({2})}}}));
  CHECK_OK(store->AddTag("first").status());
  CHECK_OK(store->Checkpoint());
  CHECK_OK(WriteRepeatably(
      *store,
      {{DeleteEdgesBefore{0, 2}, DeleteEdgesById{0, Int64s({2})},
        ReplaceAttribute{kNodes, {"a", Int64s({5, 6, 7})}},
        ReplaceAttribute{kNodes, {"b", Int64s({1, 1, 1})}},
        RenameAttribute{kNodes, "a", "x"}, DropAttribute{kNodes, "b"}}}));
}

TEST(LogTest, ReadsAndWritesTheGoldenDirectoryWithTags) {
  constexpr char kWithTags[] = "tests/golden/live-v4";
  const TempDir temp;
  WriteGoldenWithTags(temp.path());
  const auto store = Must(Store::Load(kWithTags));
  EXPECT_EQ(LiveModel::Show(*store->Pin()),
            "epoch 2, 2 edges\n0 in 0>1 #1=2\n0 out 0>1 #1=2\n1 in 1>0 #1=2\n"
            "1 out 1>0 #1=2\ncolumn x: 5 6 0\nnode 0: ann\nnode 1: bob\nnode "
            "2: deleted");
  EXPECT_THAT(LiveModel::Show(*Must(store->PinTag("first"))),
              testing::StartsWith("epoch 1, 6 edges"));
  for (const auto& file : std::filesystem::directory_iterator(kWithTags)) {
    EXPECT_EQ(ReadBytes(temp.path() / file.path().filename()), ReadBytes(file))
        << file;
  }
}

TEST(LogTest, ATagThatHasLostALogIsRefused) {
  const TempDir temp;
  WriteGoldenWithTags(temp.path());
  std::filesystem::remove(LogPath(temp.path(), 0));
  EXPECT_THAT(Must(Store::Open(temp.path()))->PinTag("first"),
              Fails(StatusCode::kDataLoss, "first", "epoch 0 instead of 1"));
}

TEST(LogTest, DropsATornTailAndRefusesDamageBeforeIt) {
  const TempDir temp;
  WriteGolden(temp.path());
  const Path path = LogPath(temp.path(), 1);
  const std::string clean = ReadBytes(path);
  const std::vector<LogContents::Frame> frames =
      Must(ReadLog(Must(MapFile(path)))).frames;
  for (size_t size = frames[2].offset; size < clean.size(); size += 5) {
    WriteBytes(path, clean.substr(0, size));
    EXPECT_EQ(Must(Store::Load(temp.path()))->Pin()->epoch(), 3);
  }
  for (size_t i = frames[1].offset;
       i < frames[1].offset + 16 + frames[1].payload.size(); i += 3) {
    WriteBytes(path, clean.substr(0, i) + static_cast<char>(~clean[i]) +
                         clean.substr(i + 1));
    EXPECT_THAT(Store::Open(temp.path()),
                Fails(StatusCode::kDataLoss, path.native(),
                      absl::StrCat("offset ", frames[1].offset)));
  }
  WriteBytes(path, clean.substr(0, 8) + '\x09' + clean.substr(9));
  EXPECT_THAT(Store::Open(temp.path()),
              Fails(StatusCode::kDataLoss, "version 9", "version 2"));

  // Once another log follows, a lost last frame is damage too.
  WriteBytes(path, clean);
  ASSERT_OK(Must(Store::Open(temp.path()))->Write({}));
  WriteBytes(path, clean.substr(0, clean.size() - 9));
  EXPECT_THAT(
      Store::Open(temp.path()),
      Fails(StatusCode::kDataLoss, absl::StrCat("offset ", frames[2].offset)));
}

TEST(LogTest, TheOwnerIsToldOfADroppedTailAndOfStoppedWrites) {
  const TempDir temp;
  WriteGolden(temp.path());
  const Path path = LogPath(temp.path(), 1);
  WriteBytes(path, ReadBytes(path) + "torn");
  FaultyFileSystem files(temp.path());
  std::vector<std::string> warnings;
  const auto store = Must(Store::Open(
      temp.path(),
      {.warn = [&](std::string_view text) { warnings.emplace_back(text); },
       .files = &files}));
  files.FailAfter(0, ENOSPC);
  EXPECT_FALSE(store->Write({}).ok());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("dropped 4 bytes"),
                                    HasSubstr("writes have stopped")));
}

TEST(LogTest, ManyShortRunsMakeACheckpointDue) {
  const TempDir temp;
  for (int run = 0; run < 20; ++run) {
    ASSERT_OK(Must(Store::Open(temp.path()))->Write({}));
  }
  std::promise<absl::Status> done;
  const auto store = Must(Store::Open(
      temp.path(), {.checkpoint_bytes = 1 << 20,
                    .on_checkpoint = [&](const absl::Status& status) {
                      done.set_value(status);
                    }}));
  ASSERT_EQ(done.get_future().wait_for(std::chrono::seconds(30)),
            std::future_status::ready);
  EXPECT_THAT(Must(ReadDataDirectory(temp.path(), {})).logs, IsEmpty());
}

TEST(LogTest, ADirectoryThatHasLostItsManifestIsRefusedAndKept) {
  for (const bool in_log : {true, false}) {
    const TempDir temp;
    const Path graph = temp / "graph";
    ASSERT_OK(Must(Store::Open(graph))->Write({{AddNodes{0, 1}}}));
    if (!in_log) ASSERT_OK(Must(Store::Open(graph))->Checkpoint());
    std::filesystem::rename(graph / "MANIFEST", temp / "aside");
    EXPECT_THAT(Store::Open(graph).status().message(),
                HasSubstr("but no MANIFEST"));
    EXPECT_THAT(SaveGraph(graph, {GraphOf(9, {}, {})}).message(),
                HasSubstr("but no MANIFEST"));
    std::filesystem::rename(temp / "aside", graph / "MANIFEST");
    EXPECT_EQ(Must(Store::Open(graph))->Pin()->schema()[kNodes].count, 1);
  }
}

TEST(LogTest, ACheckpointOrASaveLeavesNoLog) {
  const TempDir temp;
  WriteGolden(temp.path());
  ASSERT_OK(Must(Store::Open(temp.path()))->Checkpoint());
  EXPECT_THAT(Must(ReadDataDirectory(temp.path(), {})).logs, IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(LogPath(temp.path(), 1)));
  ASSERT_OK(Must(Store::Open(temp.path()))->Write({{AddNodes{0, 1}}}));
  ASSERT_OK(SaveGraph(temp.path(), {GraphOf(9, {}, {})}));
  EXPECT_EQ(Must(Store::Load(temp.path()))->Pin()->schema()[kNodes].count, 9);
}

}  // namespace
}  // namespace aethergraph
