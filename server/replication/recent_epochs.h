#ifndef AETHERGRAPH_SERVER_REPLICATION_RECENT_EPOCHS_H_
#define AETHERGRAPH_SERVER_REPLICATION_RECENT_EPOCHS_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/store/store.h"

namespace aethergraph {

// Lets a call wait for an epoch, or pin one that has only just passed. The
// latest epochs are kept only on a shard, or while clients ask for them, since
// that delays the reuse of their memory. Thread-safe.
class RecentEpochs {
 public:
  // Called after each epoch is published.
  void Add(const EpochClock<Snapshot>& clock);

  // Keeps each epoch for a few seconds after it was last the newest, as a shard
  // must. Call this several times a second, so that the store's newest snapshot
  // is kept even if it is old, or has come from a checkpoint or a fresh copy.
  void KeepEach(const Store& store);

  // Lets go of the epochs that are too old, or of all of them.
  void Expire();
  void Clear();

  // Returns whether the store reaches `epoch` within `time`.
  bool Await(const Store& store, uint64_t epoch,
             std::chrono::milliseconds time);

  // Pins exactly `epoch`, which may be about to come. NOT_FOUND if it is gone.
  absl::StatusOr<PinnedSnapshot> Pin(const Store& store, uint64_t epoch);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    PinnedSnapshot snapshot;
    Clock::time_point published;
  };

  void ExpireLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::condition_variable published_;
  bool keeps_each_ ABSL_GUARDED_BY(mutex_) = false;
  Clock::time_point wanted_until_ ABSL_GUARDED_BY(mutex_);
  std::deque<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_RECENT_EPOCHS_H_
