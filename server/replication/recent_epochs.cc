#include "server/replication/recent_epochs.h"

#include <ranges>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr std::chrono::seconds kWantedFor{3};
constexpr std::chrono::milliseconds kKeptFor{500};
constexpr size_t kMaxEntries = 1024;
// These two take the place of the two above after KeepEach.
constexpr std::chrono::milliseconds kEachKeptFor{3000};
constexpr size_t kMaxEntriesOfEach = 4096;

}  // namespace

void RecentEpochs::Add(const EpochClock<Snapshot>& clock) {
  const MutexLock lock(mutex_);
  published_.notify_all();
  ExpireLocked();
  if (const Clock::time_point now = Clock::now();
      keeps_each_ || now < wanted_until_) {
    entries_.emplace_back(clock.Pin(), now);
  }
}

void RecentEpochs::KeepEach(const Store& store) {
  const MutexLock lock(mutex_);
  keeps_each_ = true;
  const PinnedSnapshot newest = store.Pin();
  if (!entries_.empty() &&
      entries_.back().snapshot->epoch() == newest->epoch()) {
    entries_.pop_back();
  }
  entries_.emplace_back(newest, Clock::now());
}

void RecentEpochs::Expire() {
  const MutexLock lock(mutex_);
  ExpireLocked();
}

void RecentEpochs::ExpireLocked() {
  const size_t most = keeps_each_ ? kMaxEntriesOfEach : kMaxEntries;
  const std::chrono::milliseconds time = keeps_each_ ? kEachKeptFor : kKeptFor;
  while (!entries_.empty() &&
         (entries_.size() > most ||
          entries_.front().published + time < Clock::now())) {
    entries_.pop_front();
  }
}

void RecentEpochs::Clear() {
  const MutexLock lock(mutex_);
  keeps_each_ = false;
  wanted_until_ = {};
  entries_.clear();
}

bool RecentEpochs::Await(const Store& store, uint64_t epoch,
                         std::chrono::milliseconds time) {
  const auto is_reached = [&] { return store.Pin()->epoch() >= epoch; };
  if (is_reached()) return true;
  MutexLock lock(mutex_);
  return published_.wait_for(lock, time, is_reached);
}

absl::StatusOr<PinnedSnapshot> RecentEpochs::Pin(const Store& store,
                                                 uint64_t epoch) {
  MutexLock lock(mutex_);
  wanted_until_ = Clock::now() + kWantedFor;
  lock.unlock();
  if (PinnedSnapshot newest = store.Pin(); newest->epoch() == epoch) {
    return newest;
  }
  if (!Await(store, epoch, kKeptFor)) {
    return absl::UnavailableError(
        absl::StrCat("this daemon has not reached epoch ", epoch));
  }
  if (PinnedSnapshot newest = store.Pin(); newest->epoch() == epoch) {
    return newest;
  }
  lock.lock();
  // A blank graph and the copy that replaces it may both be at epoch 0.
  for (const Entry& entry : entries_ | std::views::reverse) {
    if (entry.snapshot->epoch() == epoch) return entry.snapshot;
  }
  return absl::NotFoundError(absl::StrCat("epoch ", epoch, " has passed"));
}

}  // namespace aethergraph
