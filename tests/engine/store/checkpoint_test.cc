// Which files a checkpoint writes, and which it keeps.

#include <cerrno>
#include <string>
#include <vector>

#include "engine/store/store.h"
#include "tests/support/faulty_file_system.h"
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

}  // namespace
}  // namespace aethergraph
