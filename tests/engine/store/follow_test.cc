// One store applies another's log, as a follower does.

#include <string>

#include "engine/formats/data_directory.h"
#include "engine/formats/log_file.h"
#include "engine/store/batch_coding.h"
#include "engine/store/store.h"
#include "tests/support/frames.h"
#include "tests/support/graphs.h"
#include "tests/support/live_model.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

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
  follower_.reset();
  follower_ = Must(Store::Open(temp_ / "follower"));
  EXPECT_EQ(LiveModel::Show(*follower_->Pin()), model_.Show());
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

}  // namespace

}  // namespace aethergraph
