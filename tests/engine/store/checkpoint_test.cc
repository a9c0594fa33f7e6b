// Which files a checkpoint writes, and which it keeps.

#include <cerrno>
#include <functional>
#include <string>
#include <vector>

#include "engine/store/carried_changes.h"
#include "engine/store/store.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

using testing::ElementsAre;

// Generation 1 is a graph of three nodes, with the attributes x and y.
class CheckpointTest : public testing::Test {
 protected:
  void Create(Indexes stored = Indexes::kBoth) {
    store_.reset();
    StaticGraph graph = GraphOf(3, {0, 1}, {1, 2});
    CHECK_OK(graph.SetAttribute(kNodes, "x", Int64s({1, 2, 3})));
    CHECK_OK(graph.SetAttribute(kNodes, "y", Int64s({4, 5, 6})));
    std::filesystem::remove_all(path_);
    CHECK_OK(SaveGraph(path_, {std::move(graph)}, stored));
    files_ = std::make_unique<FaultyFileSystem>(path_);
    store_ = Must(Store::Open(path_, {.indexes = Indexes::kBoth,
                                      .auto_checkpoint = false,
                                      .files = files_.get()}));
  }

  // Makes a checkpoint, and returns the files that its manifest names anew.
  std::vector<std::string> Written() {
    const std::vector<std::string> before = Must(ReadManifest(path_)).files();
    const std::string shown = LiveModel::Show(*store_->Pin());
    EXPECT_OK(store_->Checkpoint());
    const auto stored =
        Must(Store::Load(path_, {.validation = Validation::kFull}));
    EXPECT_EQ(LiveModel::Show(*stored->Pin()), shown);
    std::vector<std::string> after = Must(ReadManifest(path_)).files();
    std::erase_if(after, [&](const std::string& name) {
      return std::ranges::contains(before, name);
    });
    return after;
  }

  void Write(const Operation& operation) {
    CHECK_OK(store_->Write({{operation}}));
  }
  void Update(const std::string& name, int64_t value) {
    Write(UpdateFeatures{kNodes, Int64s({0}), {name, Int64s({value})}});
  }

  const TempDir temp_;
  const Path path_ = temp_ / "graph";
  std::unique_ptr<FaultyFileSystem> files_;
  std::shared_ptr<Store> store_;
};

TEST_F(CheckpointTest, WithNothingToMergeItTouchesNoFile) {
  Create();
  for (int round = 0; round < 2; ++round) {
    files_->OnCall([] { return EIO; });
    EXPECT_OK(store_->Checkpoint());
    files_->OnCall([] { return 0; });
    Update("x", round);
    EXPECT_OK(store_->Checkpoint());
  }
}

TEST_F(CheckpointTest, ItWritesOnlyTheFilesThatChange) {
  Create();
  Update("y", 7);
  EXPECT_THAT(Written(), ElementsAre("aeth-2-node0-attribute1.col"));
  Write(DropAttribute{kNodes, "x"});
  Write(RenameAttribute{kNodes, "y", "x"});
  EXPECT_THAT(Written(), IsEmpty());
  Write(InsertEdges{0, Int64s({2}), Int64s({0})});
  EXPECT_THAT(Written(), testing::AllOf(testing::Not(IsEmpty()),
                                        testing::Each(HasSubstr("4-edge0"))));
}

TEST_F(CheckpointTest, ItStoresAnIndexThatOpeningBuilt) {
  Create(Indexes::kOut);
  EXPECT_THAT(Written(),
              testing::AllOf(testing::Contains("aeth-2-edge0-in.bin"),
                             testing::Each(HasSubstr("edge0-in"))));
}

TEST_F(CheckpointTest, ASaveElsewhereOrOverAnotherGraphKeepsNothing) {
  Create();
  const Path other = temp_ / "other";
  StaticGraph graph = GraphOf(1, {}, {});
  ASSERT_OK(graph.SetAttribute(kNodes, "x", Int64s({9})));
  ASSERT_OK(SaveGraph(other, {std::move(graph)}));
  // The two directories have files of the same names.
  ASSERT_OK(SaveGraph(other, Must(ReadDataDirectory(path_, {})).stored));
  EXPECT_EQ(LiveModel::Show(*Must(Store::Load(other))->Pin()),
            LiveModel::Show(*store_->Pin()));
}

// A checkpoint can fail after it has replaced the manifest and deleted files of
// the base that stays in use.
TEST_F(CheckpointTest, OneThatFailsAtAnyCallLeavesTheNextWhole) {
  bool failed = true;
  for (size_t call = 0; failed; ++call) {
    Create();
    Update("x", 7);
    files_->FailAfter(call, EIO);
    store_->Checkpoint().IgnoreError();
    failed = files_->failed();
    files_->OnCall([] { return 0; });
    Update("y", 8);
    EXPECT_THAT(Written(), testing::Contains(HasSubstr("attribute1"))) << call;
  }
}

// A graph that is large enough for a checkpoint to carry small changes.
class CarryTest : public testing::Test {
 protected:
  void Create() {
    store_.reset();
    std::filesystem::remove_all(path_);
    CHECK_OK(SaveGraph(path_, {graph_}, Indexes::kBoth));
    files_ = std::make_unique<FaultyFileSystem>(path_);
    store_ = Must(
        Store::Open(path_, {.auto_checkpoint = false, .files = files_.get()}));
  }

  static StaticGraph LargeGraph() {
    StaticGraph graph = GraphOf(3, {0, 1}, {1, 2});
    CHECK_OK(graph.SetAttribute(kNodes, "x", Int64s({1, 2, 3})));
    CHECK_OK(graph.AddNodeType("ballast", kBallast));
    CHECK_OK(graph.SetAttribute({Kind::kNode, 1}, "x", Int64s(Ids(kBallast))));
    return graph;
  }

  void WriteALittle(const std::string& key = "") {
    CHECK_OK(store_->Write(
        {{AddNodes{0, 1}, InsertEdges{0, Int64s({2}), Int64s({3})},
          DeleteEdges{0, Int64s({0}), Int64s({1})},
          UpdateFeatures{kNodes, Int64s({0}), {"x", Int64s({7})}}},
         key}));
  }

  // Returns the names of the files that the graph was not saved with.
  std::vector<std::string> NewFiles() const {
    std::vector<std::string> names = Must(ListDirectory(path_));
    std::erase_if(names, [](const std::string& name) {
      return name == kManifestFile || name.starts_with("aeth-1-");
    });
    return names;
  }

  void ExpectStored(const Path& path) const {
    EXPECT_EQ(LiveModel::Show(*Must(Store::Load(path))->Pin()),
              LiveModel::Show(*store_->Pin()));
  }

  static constexpr uint64_t kBallast = uint64_t{1} << 17;
  const StaticGraph graph_ = LargeGraph();
  const TempDir temp_;
  const Path path_ = temp_ / "graph";
  std::unique_ptr<FaultyFileSystem> files_;
  std::shared_ptr<Store> store_;
};

TEST_F(CarryTest, SmallChangesReplaceTheLogsWithOneFile) {
  Create();
  WriteALittle("first");
  ASSERT_OK(store_->Checkpoint());
  EXPECT_THAT(NewFiles(), ElementsAre("aeth-2-changes.log"));
  store_.reset();
  store_ = Must(Store::Open(path_));
  WriteALittle("first");
  EXPECT_EQ(store_->Pin()->epoch(), 1);
  WriteALittle();
  for (int repeat = 0; repeat < 2; ++repeat) {
    ASSERT_OK(store_->Checkpoint());
    EXPECT_THAT(NewFiles(), ElementsAre("aeth-3-changes.log"));
  }
  ExpectStored(path_);
  ASSERT_OK(WriteBackup(temp_ / "copy", [&](FileSink sink) {
    return store_->BackUp(1 << 20, sink);
  }));
  ExpectStored(temp_ / "copy");
}

TEST_F(CarryTest, LargeOrWideChangesAndCompactionMerge) {
  const Ids many(kBallast / 32);
  const std::vector<std::function<absl::Status()>> ways = {
      [&] { return store_->Compact(); }, [&] { return store_->Purge(); },
      [&] {
        CHECK_OK(store_->Write({{DeleteNodes{0, Int64s({1})}}}));
        return store_->Checkpoint();
      },
      [&] {
        CHECK_OK(store_->Write({{InsertEdges{0, Int64s(many), Int64s(many)}}}));
        return store_->Checkpoint();
      }};
  for (const auto& merge : ways) {
    Create();
    WriteALittle();
    ASSERT_OK(store_->Checkpoint());
    ASSERT_OK(merge());
    EXPECT_THAT(NewFiles(), testing::Each(testing::Not(HasSubstr("log"))));
    EXPECT_FALSE(store_->Pin()->changed());
    ExpectStored(path_);
  }
}

TEST_F(CarryTest, AGraphWithOneIndexReadsTheOtherDirectionUntilItChanges) {
  ASSERT_OK(SaveGraph(path_, {graph_}, Indexes::kIn));
  store_ = Must(Store::Open(path_));
  const auto both =
      Must(Store::InMemory({graph_}, {.indexes = Indexes::kBoth}));
  const auto write = [&](const Operation& operation) {
    for (const auto& store : {store_, both}) {
      CHECK_OK(store->Write({{operation}}));
    }
  };
  const auto expect_out_edges = [&](bool readable) {
    for (const auto& store : {store_, Must(Store::Load(path_))}) {
      if (readable) {
        EXPECT_EQ(LiveModel::Show(*store->Pin()),
                  LiveModel::Show(*both->Pin()));
      } else {
        EXPECT_THAT(store->Pin()->Edges(0, Direction::kOut),
                    Fails(StatusCode::kFailedPrecondition, "no index"));
      }
    }
  };
  write(InsertEdges{0, Int64s({2}), Int64s({0})});
  write(DeleteEdges{0, Int64s({0}), Int64s({1})});
  expect_out_edges(false);
  ASSERT_OK(store_->Checkpoint());
  EXPECT_THAT(NewFiles(), ElementsAre("aeth-2-changes.log"));
  expect_out_edges(true);
  write(AddNodes{0, 1});
  write(InsertEdges{0, Int64s({2}), Int64s({0})});  // It exists already.
  expect_out_edges(true);
  write(InsertEdges{0, Int64s({0}), Int64s({1})});
  expect_out_edges(false);
  ASSERT_OK(store_->Checkpoint());
  expect_out_edges(true);
}

TEST_F(CarryTest, ATagKeepsItsChangesUntilAPurgeMergesThem) {
  Create();
  WriteALittle();
  ASSERT_OK(store_->Checkpoint());
  ASSERT_OK(store_->AddTag("then"));
  const std::string then = LiveModel::Show(*store_->Pin());
  WriteALittle();
  ASSERT_OK(store_->Compact());
  EXPECT_EQ(LiveModel::Show(*Must(store_->PinTag("then"))), then);
  ASSERT_OK(store_->Purge());
  EXPECT_THAT(NewFiles(), testing::Each(testing::Not(HasSubstr("log"))));
  EXPECT_EQ(LiveModel::Show(*Must(store_->PinTag("then"))), then);
}

TEST_F(CarryTest, DamageIsRefusedOnOpeningAndHealedByACheckpoint) {
  Create();
  WriteALittle();
  ASSERT_OK(store_->Checkpoint());
  const Path changes = path_ / NewFiles()[0];
  WriteBytes(changes, ReadBytes(changes).substr(0, 24));
  EXPECT_THAT(Store::Load(path_), Fails(StatusCode::kDataLoss, "changes.log"));
  ASSERT_OK(store_->Checkpoint());
  ExpectStored(path_);

  WriteALittle();
  const Path log = LogPath(path_, Must(ReadManifest(path_)).first_log);
  WriteBytes(log, ReadBytes(log).substr(0, 30));
  ASSERT_OK(store_->Checkpoint());
  ExpectStored(path_);
}

TEST_F(CarryTest, AFailureOrAPowerCutAtAnyCallLosesNothing) {
  Random random(1);
  bool failed = true;
  for (size_t call = 0; failed; ++call) {
    SCOPED_TRACE(call);
    Create();
    WriteALittle();
    ASSERT_OK(store_->Checkpoint());
    WriteALittle();
    files_->FailAfter(call, EIO);
    store_->Checkpoint().IgnoreError();
    failed = files_->failed();
    for (int cut = 0; cut < 3; ++cut) {
      files_->CrashTo(temp_ / "image", random);
      ExpectStored(temp_ / "image");
      std::filesystem::remove_all(temp_ / "image");
    }
    files_->OnCall([] { return 0; });
    WriteALittle();
    ExpectStored(path_);
    ASSERT_OK(store_->Checkpoint());
    EXPECT_THAT(NewFiles(), ElementsAre(HasSubstr("changes.log")));
    ExpectStored(path_);
  }
}

// The graph is too small for a checkpoint to carry its changes by itself.
TEST(CarriedChangesTest, ReadsAndWritesTheGoldenDirectory) {
  constexpr char kGolden[] = "tests/golden/live-v5";
  const TempDir temp;
  ASSERT_OK(WriteRepeatably(
      *Must(Store::Open(temp.path())),
      {{AddNodes{0, 2}, InsertEdges{0, Int64s({0}), Int64s({1})}}}));
  ASSERT_TRUE(Must(CarryChanges(FileSystem::Real(), temp.path(), /*end_log=*/1,
                                /*epoch=*/1, /*max_bytes=*/1024)));
  const auto store = Must(Store::Load(kGolden));
  EXPECT_EQ(store->Pin()->epoch(), 1);
  EXPECT_THAT(LiveModel::Show(*store->Pin()), HasSubstr("0 out 0>1"));
  for (const auto& file : std::filesystem::directory_iterator(kGolden)) {
    EXPECT_EQ(ReadBytes(temp.path() / file.path().filename()), ReadBytes(file))
        << file;
  }
}

}  // namespace
}  // namespace aethergraph
