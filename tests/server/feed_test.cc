// A cluster's writer waits for the members that are in sync, and only for them.

#include "server/replication/feed.h"

#include <chrono>
#include <future>
#include <memory>

#include "engine/store/store.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr uint64_t kMember = 7;
constexpr uint64_t kTerm = 3;

InSync::Clock::time_point Second(int second) {
  return InSync::Clock::time_point() + seconds(1000 + second);
}

TEST(InSyncTest, AMemberIsAwaitedBeforeItIsProposed) {
  InSync in_sync({}, seconds(10), Second(0));
  const Progress committed = {9, 1};
  in_sync.Hear(kMember, {2, 1}, committed, Second(0));
  EXPECT_TRUE(in_sync.AllHave(committed));
  in_sync.Hear(kMember, {8, 1}, committed, Second(1));
  EXPECT_FALSE(in_sync.AllHave(committed));
  in_sync.Hear(kMember, {9, 0}, committed, Second(2));  // It lacks a tag.
  EXPECT_THAT(in_sync.Propose(Second(2)), testing::IsEmpty());
  in_sync.Hear(kMember, committed, committed, Second(3));
  EXPECT_THAT(in_sync.Propose(Second(3)), testing::ElementsAre(kMember));
}

TEST(InSyncTest, ASilentMemberIsAwaitedUntilItsRemovalIsConfirmed) {
  InSync in_sync({kMember}, seconds(10), Second(0));
  EXPECT_THAT(in_sync.Propose(Second(11)), testing::IsEmpty());
  EXPECT_FALSE(in_sync.AllHave({1, 1}));
  EXPECT_TRUE(in_sync.IsBlocked(Second(21)));
  in_sync.Confirm({});
  EXPECT_TRUE(in_sync.AllHave({1, 1}));
}

class FeedTest : public testing::Test {
 protected:
  FeedTest() {
    CHECK_OK(Must(store_->writer())->KeepLog(NewIdentity()));
    Lead();
  }

  void Lead() {
    feed_->Lead(kTerm, InSync({kMember}, seconds(600), InSync::Clock::now()));
    CHECK_OK(Must(store_->writer())->Share());
  }

  Feed::Subscription Subscribe(uint64_t member) {
    return Must(feed_->Subscribe(member, kTerm, [] {}));
  }

  // Starts a write, and returns once the member has been offered its frame.
  std::future<absl::StatusOr<WriteResult>> StartWrite(
      const Feed::Subscription& member) {
    auto write = std::async(std::launch::async,
                            [&] { return store_->Write({.key = "k"}); });
    const Feed::News news =
        Must(feed_->Await(*member.subscriber, {0, 1}, 0, seconds(60)));
    EXPECT_THAT(news.frames, testing::SizeIs(1));
    EXPECT_EQ(news.committed_epoch, 0);
    return write;
  }

  const TempDir temp_;
  const std::shared_ptr<Feed> feed_ = std::make_shared<Feed>();
  const std::shared_ptr<Store> store_ =
      Must(Store::Open(temp_ / "graph", {.followers = feed_}));
};

TEST_F(FeedTest, AWriteIsSeenAndSentToOthersOnlyOnceTheMemberHasIt) {
  const Feed::Subscription member = Subscribe(kMember);
  const Feed::Subscription other = Subscribe(0);
  auto write = StartWrite(member);
  EXPECT_THAT(
      Must(feed_->Await(*other.subscriber, {0, 1}, 0, milliseconds(50))).frames,
      testing::IsEmpty());
  EXPECT_EQ(store_->Pin()->epoch(), 0);
  feed_->Acknowledge(*member.subscriber, {1, 1});
  EXPECT_EQ(Must(write.get()).epoch, 1);
  EXPECT_THAT(
      Must(feed_->Await(*other.subscriber, {0, 1}, 0, seconds(60))).frames,
      testing::SizeIs(1));
}

TEST_F(FeedTest, AWriteThatLosesItsPrimaryIsCommittedInTheNextTerm) {
  auto write = StartWrite(Subscribe(kMember));
  feed_->StepDown();
  EXPECT_THAT(write.get(), Fails(StatusCode::kUnavailable, "may still commit"));
  EXPECT_EQ(store_->Pin()->epoch(), 0);
  Lead();
  const Feed::Subscription member = Subscribe(kMember);
  EXPECT_EQ(member.lineage.epoch, 1);
  feed_->Acknowledge(*member.subscriber, {1, 1});
  ASSERT_OK(Must(store_->writer())->CommitDoubtful());
  EXPECT_EQ(Must(store_->Write({.key = "k"})).epoch, 1);
}

TEST_F(FeedTest, ANewMemberNeedsTheFrameThatAnEarlierTermMayHaveCommitted) {
  auto write = StartWrite(Subscribe(kMember));
  feed_->StepDown();
  ASSERT_FALSE(write.get().ok());
  Lead();
  const Feed::Subscription newcomer = Subscribe(kMember + 1);
  for (const uint64_t synced : {0, 1}) {
    feed_->Acknowledge(*newcomer.subscriber, {synced, 1});
    Members proposed;
    feed_->UseInSync(kTerm, [&](InSync& in_sync) {
      proposed = in_sync.Propose(InSync::Clock::now());
    });
    EXPECT_EQ(proposed.contains(kMember + 1), synced == 1);
  }
}

TEST_F(FeedTest, AMemberOfAnotherTermIsRefused) {
  EXPECT_THAT(feed_->Subscribe(kMember, kTerm + 1, [] {}),
              Fails(StatusCode::kFailedPrecondition, "not the primary"));
}

}  // namespace
}  // namespace aethergraph
