#include "server/replication/feed.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kMaxFrameBytes = size_t{16} << 20;  // For all of `frames_`.

// Returns the pieces end to end, or nullopt if they are too large to keep.
std::optional<Buffer> Joined(Pieces pieces) {
  if (SizeOf(pieces) > kMaxFrameBytes) return std::nullopt;
  const absl::StatusOr<Buffer> joined = JoinPieces(pieces);
  return joined.ok() ? std::optional(*joined) : std::nullopt;
}

absl::Status NotThePrimary() {
  return absl::FailedPreconditionError("this daemon is not the primary");
}

}  // namespace

void Feed::Lead(uint64_t term, std::optional<InSync> in_sync) {
  StepDown();
  const MutexLock lock(mutex_);
  leading_ = true;
  term_ = term;
  in_sync_ = std::move(in_sync);
}

void Feed::Refuse(absl::Status refusal) {
  const MutexLock lock(mutex_);
  refusal_ = std::move(refusal);
}

void Feed::StepDown() {
  const MutexLock lock(mutex_);
  leading_ = false;
  begun_ = false;
  frames_.clear();
  frame_bytes_ = 0;
  for (Subscriber& subscriber : subscribers_) {
    subscriber.ended = true;
    subscriber.cancel();
  }
  news_.notify_all();
  acknowledged_.notify_all();
}

bool Feed::NeedsSharing() const {
  const MutexLock lock(mutex_);
  return leading_ && !begun_ && !in_sync_;
}

size_t Feed::followers() const {
  const MutexLock lock(mutex_);
  return subscribers_.size();
}

absl::StatusOr<Feed::Subscription> Feed::Subscribe(
    uint64_t member, uint64_t term, std::function<void()> cancel) {
  MutexLock lock(mutex_);
  if (!begun_ || (member != 0 && (term != term_ || !in_sync_))) {
    return NotThePrimary();
  }
  if (subscribers_.size() == kMaxFollowers) {
    return OverLimit("a primary has at most ", kMaxFollowers, " followers");
  }
  // A member that is back may have left a stream behind, on a dead connection.
  for (Subscriber& other : subscribers_) {
    if (member == 0 || other.member != member) continue;
    other.ended = true;
    other.cancel();
  }
  Subscription subscription = {nullptr, lineage_, term_};
  const auto entry =
      subscribers_.insert(subscribers_.end(), {member, std::move(cancel)});
  lock.unlock();
  subscription.subscriber.reset(&*entry, [this, entry](Subscriber*) {
    const MutexLock leaving(mutex_);
    subscribers_.erase(entry);
  });
  return subscription;
}

absl::StatusOr<Feed::News> Feed::Await(const Subscriber& subscriber,
                                       Progress sent, uint64_t told_committed,
                                       std::chrono::milliseconds time) {
  MutexLock lock(mutex_);
  const auto available = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return Progress{(subscriber.member != 0 ? available_ : committed_).epoch,
                    available_.marks};
  };
  news_.wait_for(lock, time, [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return subscriber.ended || !sent.Covers(available()) ||
           committed_.epoch > told_committed;
  });
  if (subscriber.ended) return NotThePrimary();
  News news = {committed_.epoch, available(), marks_, {}};
  if (frames_.empty() || frames_.front().first_epoch > sent.epoch + 1) {
    return news;
  }
  const auto after = [&](uint64_t epoch) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return std::ranges::upper_bound(frames_, epoch, {},
                                    &LoggedFrame::last_epoch);
  };
  news.frames.assign(after(sent.epoch),
                     after(std::max(sent.epoch, news.available.epoch)));
  return news;
}

void Feed::Acknowledge(const Subscriber& subscriber, Progress synced) {
  const MutexLock lock(mutex_);
  if (subscriber.member == 0 || subscriber.ended || !in_sync_) return;
  const Progress needed = {std::max(committed_.epoch, inherited_epoch_),
                           committed_.marks};
  in_sync_->Hear(subscriber.member, synced, needed, InSync::Clock::now());
  acknowledged_.notify_all();
}

void Feed::UseInSync(uint64_t term, absl::FunctionRef<void(InSync&)> use) {
  const MutexLock lock(mutex_);
  if (!leading_ || term != term_ || !in_sync_) return;
  use(*in_sync_);
  acknowledged_.notify_all();
}

absl::Status Feed::CheckLeading() const {
  const MutexLock lock(mutex_);
  return refusal_;
}

bool Feed::InCluster() const {
  const MutexLock lock(mutex_);
  return in_sync_.has_value();
}

void Feed::Begin(const Lineage& logged, uint64_t committed_epoch, Marks marks) {
  auto shared = std::make_shared<const Marks>(std::move(marks));
  const MutexLock lock(mutex_);
  if (!leading_ || begun_) return;
  lineage_ = logged;
  marks_ = std::move(shared);
  available_ = {logged.epoch, 1};
  committed_ = {committed_epoch, 1};
  inherited_epoch_ = logged.epoch;
  begun_ = true;
}

void Feed::Offer(std::span<const WriteBatch* const> batches, Pieces frame) {
  const std::optional<Buffer> bytes =
      followers() > 0 ? Joined(frame) : std::nullopt;
  const MutexLock lock(mutex_);
  if (!begun_) return;
  const uint64_t first_epoch = lineage_.epoch + 1;
  for (const WriteBatch* batch : batches) lineage_.Extend(*batch);
  // Many small frames must not take much more memory than their bytes.
  const auto cost = [](const Buffer& kept) { return kept.size() + 256; };
  while (!frames_.empty() &&
         (!bytes || frame_bytes_ + cost(*bytes) > kMaxFrameBytes)) {
    frame_bytes_ -= cost(frames_.front().bytes);
    frames_.pop_front();
  }
  if (!bytes) return;  // It will be read from the log.
  frames_.push_back({first_epoch, lineage_.epoch, *bytes});
  frame_bytes_ += cost(*bytes);
  available_.epoch = lineage_.epoch;
  if (in_sync_) news_.notify_all();
}

void Feed::Offer(Marks marks) {
  auto shared = std::make_shared<const Marks>(std::move(marks));
  const MutexLock lock(mutex_);
  marks_ = std::move(shared);
  ++available_.marks;
}

absl::Status Feed::AwaitCopies() {
  MutexLock lock(mutex_);
  available_.epoch = lineage_.epoch;
  if (in_sync_) {
    news_.notify_all();
    // A later term cannot begin meanwhile, since that takes the writer's lock.
    acknowledged_.wait(lock, [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return !begun_ || (in_sync_ && in_sync_->AllHave(available_));
    });
    if (!begun_) {
      return absl::UnavailableError(
          "this daemon stopped being the primary during the write, which the "
          "next primary may still commit");
    }
  }
  committed_ = available_;
  news_.notify_all();
  const bool has_members = in_sync_ && !subscribers_.empty();
  lock.unlock();
  // If a sender shares this core, it should tell its member now, so that both
  // stores apply the frame at the same time.
  if (has_members) std::this_thread::yield();
  return absl::OkStatus();
}

}  // namespace aethergraph
