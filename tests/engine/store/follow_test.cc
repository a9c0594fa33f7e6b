// One store applies another's log, as a follower does.

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/formats/data_directory.h"
#include "engine/formats/log_file.h"
#include "engine/store/batch_coding.h"
#include "engine/store/store.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

Lineage LineageOf(Store& store) {
  return Must(store.writer())->Lineages().first;
}

class FollowTest : public testing::Test {
 protected:
  FollowTest() {
    for (const char* name : {"primary", "follower"}) {
      CHECK_OK(Store(model_.base()).Save(temp_ / name));
    }
    primary_ = Must(Store::Open(temp_ / "primary"));
    follower_ = Must(Store::Open(temp_ / "follower"));
  }

  absl::Status Apply(uint64_t epoch, const Buffer& frame,
                     absl::Status commit = absl::OkStatus()) {
    return Must(follower_->writer())->ApplyFrames(epoch, {&frame, 1}, [&] {
      return commit;
    });
  }

  // Gives the follower each frame of the primary's log that it lacks.
  void CatchUp() {
    for (const MappedFile& file :
         Must(ReadDataDirectory(temp_ / "primary", {})).logs) {
      const LogContents log = Must(ReadLog(file.bytes));
      for (uint64_t epoch = log.first_epoch; const auto& frame : log.frames) {
        if (epoch > follower_->Pin()->epoch()) {
          ASSERT_OK(Apply(epoch, frame.payload));
        }
        epoch += Must(DecodeFrame(frame.payload)).size();
      }
    }
  }

  void ReopenFollower(LiveOptions options = {}) {
    follower_.reset();
    follower_ = Must(Store::Open(temp_ / "follower", std::move(options)));
  }

  absl::Status CopyPrimary() {
    return Must(follower_->writer())
        ->ReplaceWithCopy(
            [&](FileSink sink) { return primary_->BackUp(1 << 20, sink); },
            /*disposable=*/false);
  }

  const TempDir temp_;
  LiveModel model_{EntryKind::kTimed, 3};
  std::shared_ptr<Store> primary_;
  std::shared_ptr<Store> follower_;
};

TEST_F(FollowTest, ACopyThatAppliesTheLogHasTheSameEpochsKeysAndCursors) {
  for (uint64_t i = 1; i <= 40; ++i) {
    WriteBatch batch = model_.NextBatch();
    batch.key = std::to_string(i);
    batch.cursors = {{"stream", i}};
    ASSERT_OK(primary_->Write(batch));
    if (i % 4 != 0) continue;
    CatchUp();
    ASSERT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
    // The two need not checkpoint at the same times.
    if (i % 12 == 0) ASSERT_OK(primary_->Checkpoint());
    if (i % 16 == 0) ASSERT_OK(follower_->Checkpoint());
  }
  ReopenFollower();
  EXPECT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
  EXPECT_TRUE(LineageOf(*primary_).Contains(LineageOf(*follower_)));
  // The store keeps cursors of its own too, for what a purge must remove.
  EXPECT_EQ(follower_->Pin()->cursors(), primary_->Pin()->cursors());
  EXPECT_EQ(follower_->Pin()->cursors().at("stream"), 40);
  EXPECT_EQ(Must(follower_->Write({.key = "7"})).epoch, 7);
}

TEST_F(FollowTest, AFrameThatDoesNotFitChangesNothing) {
  const WriteBatch good = {{AddNodes{0, 1}}};
  const WriteBatch bad = {{AddNodes{9, 1}}};
  const Buffer one = FrameOf({&good});
  EXPECT_THAT(Apply(2, one),
              Fails(StatusCode::kFailedPrecondition, "is at epoch 0"));
  EXPECT_THAT(Apply(1, FrameOf({&good, &bad})),
              Fails(StatusCode::kInvalidArgument, "no node type 9"));
  EXPECT_THAT(Apply(1, one.Slice(0, one.size() - 1)),
              Fails(StatusCode::kDataLoss, "count"));
  EXPECT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
  EXPECT_OK(Apply(1, one));
}

TEST_F(FollowTest, BatchesThatTheCopyHasArePassedOver) {
  const WriteBatch add = {{AddNodes{0, 1}}};
  const uint64_t nodes = follower_->schema().node_types[0].count;
  ASSERT_OK(Apply(1, FrameOf({&add})));
  ASSERT_OK(Apply(1, FrameOf({&add, &add, &add})));
  ASSERT_OK(Apply(2, FrameOf({&add})));
  ReopenFollower();
  EXPECT_EQ(follower_->schema().node_types[0].count, nodes + 3);
}

TEST_F(FollowTest, CopiesThatWriteOnTheirOwnHaveParted) {
  ASSERT_OK(primary_->Write({}));
  EXPECT_TRUE(LineageOf(*primary_).Contains(LineageOf(*follower_)));
  CatchUp();
  ASSERT_OK(primary_->Write({}));
  EXPECT_FALSE(LineageOf(*follower_).Contains(LineageOf(*primary_)));
  ASSERT_OK(follower_->Write({}));
  EXPECT_FALSE(LineageOf(*primary_).Contains(LineageOf(*follower_)));
  ASSERT_OK(Must(follower_->writer())->KeepLog(/*identity=*/0));
  EXPECT_THAT(CopyPrimary(), Fails(StatusCode::kAborted, "lacks writes"));
}

TEST(LineageTest, OnlyTheLatestRunsAreRemembered) {
  Lineage lineage;
  std::vector<Lineage> earlier;
  for (size_t run = 0; run < Lineage::kMaxRuns + 1; ++run) {
    lineage.Extend({.cursors = lineage.StartRun(/*in_cluster=*/false)});
    lineage.Extend({});
    if (run < 2) earlier.push_back(lineage);
  }
  EXPECT_FALSE(lineage.Contains(earlier[0]));
  EXPECT_TRUE(lineage.Contains(earlier[1]));
}

TEST_F(FollowTest, AFrameInDoubtIsNotSeenUntilItIsSettled) {
  const WriteBatch add = {{AddNodes{0, 1}},
                          "k",
                          LineageOf(*follower_).StartRun(/*in_cluster=*/true)};
  for (const bool committed : {false, true}) {
    EXPECT_THAT(Apply(1, FrameOf({&add}), absl::UnavailableError("cut off")),
                Fails(StatusCode::kUnavailable, "cut off"));
    EXPECT_THAT(follower_->Checkpoint(),
                Fails(StatusCode::kUnavailable, "last write"));
    EXPECT_THAT(follower_->Write({.key = "k"}),
                Fails(StatusCode::kUnavailable, "last write"));
    ReopenFollower({.may_follow = true});
    EXPECT_EQ(follower_->Pin()->epoch(), 0);
    EXPECT_EQ(Must(follower_->writer())->Lineages().second.epoch, 1);
    ASSERT_OK(Must(follower_->writer())->Settle(committed));
    EXPECT_EQ(follower_->Pin()->epoch(), committed ? 1 : 0);
    ReopenFollower();
    EXPECT_EQ(follower_->Pin()->epoch(), committed ? 1 : 0);
  }
  // A write outside a cluster was acknowledged, and so is never in doubt.
  ASSERT_OK(follower_->Write({}));
  ReopenFollower({.may_follow = true});
  EXPECT_EQ(follower_->Pin()->epoch(), 2);
}

TEST_F(FollowTest, KeptLogsOutliveCheckpointsButNotAPurgeOrAnotherGraph) {
  const KeptLogs kept(temp_ / "primary");
  ASSERT_OK(primary_->Write({}));
  ASSERT_OK(Must(primary_->writer())->KeepLog(NewIdentity()));
  for (uint64_t epoch = 2; epoch <= 4; ++epoch) {
    ASSERT_OK(primary_->Write({}));
    ASSERT_OK(primary_->Compact());
  }
  EXPECT_THAT(Must(kept.ReadFrom(1)), testing::SizeIs(2));
  EXPECT_EQ(Must(kept.ReadFrom(3)).at(0).last_epoch, 3);
  ASSERT_OK(primary_->Purge());
  EXPECT_THAT(Must(kept.ReadFrom(4)), testing::IsEmpty());
  primary_.reset();
  ASSERT_OK(Store(model_.base()).Save(temp_ / "primary"));
  EXPECT_FALSE(kept.enabled());
}

TEST_F(FollowTest, APowerCutDuringAFreshCopyLeavesTheOldGraphOrTheNew) {
  for (int i = 0; i < 5; ++i) ASSERT_OK(primary_->Write(model_.NextBatch()));
  CatchUp();
  const std::string old_graph = model_.Show();
  for (int i = 0; i < 10; ++i) {
    ASSERT_OK(primary_->Write(model_.NextBatch()));
    if (i == 5) ASSERT_OK(primary_->Compact());
  }
  ASSERT_OK(Must(follower_->writer())->KeepLog(/*identity=*/0));
  FaultyFileSystem files(temp_ / "follower");
  ReopenFollower({.auto_checkpoint = false, .files = &files});
  const PinnedSnapshot pinned = follower_->Pin();
  Random random(1);
  std::set<std::string> outcomes;
  const TempDir images;
  files.OnCall([&] {
    files.CrashTo(images / "image", random);
    outcomes.insert(
        LiveModel::Show(*Must(Store::Open(images / "image"))->Pin()));
    std::filesystem::remove_all(images / "image");
    return 0;
  });
  ASSERT_OK(CopyPrimary());
  files.OnCall([] { return 0; });
  EXPECT_THAT(outcomes,
              testing::UnorderedElementsAre(old_graph, model_.Show()));
  EXPECT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
  EXPECT_EQ(LiveModel::Show(*pinned), old_graph);
  ASSERT_OK(primary_->Write(model_.NextBatch()));
  CatchUp();
  ASSERT_OK(follower_->Compact());
  EXPECT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
  follower_->Close();
}

}  // namespace

}  // namespace aethergraph
