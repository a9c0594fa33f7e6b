// Hands what the writer commits to the calls that stream it to followers, and
// makes the writer of a cluster wait for the members that are in sync.
//
// Thread-safe. The writer calls it under its own lock, so it never calls the
// writer.

#ifndef AETHERGRAPH_SERVER_REPLICATION_FEED_H_
#define AETHERGRAPH_SERVER_REPLICATION_FEED_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/store/followers.h"
#include "engine/store/kept_logs.h"
#include "server/replication/in_sync.h"
#include "server/replication/recent_epochs.h"

namespace aethergraph {

class Feed final : public Followers {
 public:
  static constexpr size_t kMaxFollowers = 256;

  // One follower's stream. Its `cancel` makes the call end.
  struct Subscriber {
    uint64_t member = 0;  // Zero if it is not a member of the cluster.
    std::function<void()> cancel;
    bool ended = false;
  };

  struct Subscription {
    std::shared_ptr<Subscriber> subscriber;  // Unsubscribes when destroyed.
    Lineage lineage;
    uint64_t term = 0;
  };

  struct News {
    uint64_t committed_epoch = 0;
    // What the follower can be sent. Only a member gets what is uncommitted.
    Progress available;
    std::shared_ptr<const Marks> marks;
    // The frames from the wanted epoch on, if they are still in memory.
    std::vector<LoggedFrame> frames;
  };

  // Starts a term as the primary, in a cluster if there is `in_sync`. Followers
  // are served after Writer::Share, and writes are taken after Refuse(OK).
  void Lead(uint64_t term, std::optional<InSync> in_sync);
  // Sets the error that the store's own changes get.
  void Refuse(absl::Status refusal);
  // Ends the term. Streams end, and a cluster's waiting change is left in
  // doubt.
  void StepDown();

  // Whether it leads alone, and still needs Writer::Share to serve followers.
  bool NeedsSharing() const;
  size_t followers() const;

  // A member must name the present term. Others give zero for both.
  absl::StatusOr<Subscription> Subscribe(uint64_t member, uint64_t term,
                                         std::function<void()> cancel);
  // Waits at most `time` for more than the subscriber has been `sent` and told.
  absl::StatusOr<News> Await(const Subscriber& subscriber, Progress sent,
                             uint64_t told_committed,
                             std::chrono::milliseconds time);
  void Acknowledge(const Subscriber& subscriber, Progress synced);

  // Calls `use` under the lock, unless `term` has ended or not yet started.
  void UseInSync(uint64_t term, absl::FunctionRef<void(InSync&)> use);

  RecentEpochs& recent() { return recent_; }

  absl::Status CheckLeading() const override;
  bool InCluster() const override;
  void Begin(const Lineage& logged, uint64_t committed_epoch,
             Marks marks) override;
  void Offer(std::span<const WriteBatch* const> batches, Pieces frame) override;
  void Offer(Marks marks) override;
  absl::Status AwaitCopies() override;
  void Published(const EpochClock<Snapshot>& clock) override {
    recent_.Add(clock);
  }

 private:
  RecentEpochs recent_;

  mutable Mutex mutex_;
  std::condition_variable news_;
  std::condition_variable acknowledged_;
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  bool leading_ ABSL_GUARDED_BY(mutex_) = false;
  bool begun_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t term_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<InSync> in_sync_ ABSL_GUARDED_BY(mutex_);
  std::list<Subscriber> subscribers_ ABSL_GUARDED_BY(mutex_);

  Lineage lineage_ ABSL_GUARDED_BY(mutex_);  // It has all that was offered.
  std::shared_ptr<const Marks> marks_ ABSL_GUARDED_BY(mutex_);
  // What is in `frames_` or in the log, and what of that is committed.
  Progress available_ ABSL_GUARDED_BY(mutex_);
  Progress committed_ ABSL_GUARDED_BY(mutex_);
  // The last epoch in the log when the term began. If it is in doubt here, an
  // earlier primary may still have committed it.
  uint64_t inherited_epoch_ ABSL_GUARDED_BY(mutex_) = 0;
  // The latest frames, without gaps, for the followers that keep up.
  std::deque<LoggedFrame> frames_ ABSL_GUARDED_BY(mutex_);
  size_t frame_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_FEED_H_
