#ifndef AETHERGRAPH_SERVER_REPLICATION_STANDING_H_
#define AETHERGRAPH_SERVER_REPLICATION_STANDING_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "engine/base/mutex.h"
#include "engine/store/store.h"
#include "prometheus/registry.h"
#include "server/health.h"
#include "server/replication/feed.h"

namespace aethergraph {

// How current a daemon's graph is. The probes, the metrics and the checks
// before a read all come from here. Thread-safe.
class Standing {
 public:
  using Clock = std::chrono::steady_clock;

  struct Facts {
    bool leading = false;  // Whether it is a primary that takes writes.
    uint64_t term = 0;
    uint64_t in_sync = 0;  // A cluster's primary counts those in etcd's set.

    // The remaining facts are about a follower.
    bool linked = false;   // Whether a primary is sending its log or its files.
    bool suspect = false;  // See records.proto.
    uint64_t primary_epoch = 0;
    // When the graph was last known to have all that the primary had committed.
    std::optional<Clock::time_point> current_at = std::nullopt;
    uint64_t rounds = 0;  // How often it has tried all its primaries in vain.
    absl::Status error = absl::OkStatus();   // Why the last round failed.
    absl::Status parted = absl::OkStatus();  // See HasParted.
  };

  // The references must outlive this object. `feed` may be null.
  Standing(const Store& store, Feed* feed, Health& health,
           prometheus::Registry& registry, std::chrono::seconds max_lag);

  Facts facts() const;
  // Changes the facts, under the lock.
  void Edit(absl::FunctionRef<void(Facts&)> edit);
  // Returns whether `holds` becomes true within `time`.
  bool Await(absl::FunctionRef<bool(const Facts&)> holds,
             std::chrono::milliseconds time);

  // Fails if the newest epoch must not be read, because the graph has not been
  // filled, or has parted from its primary's or may have.
  absl::Status CheckReadable() const;

  // Brings the metrics and the health up to date, as time passes.
  void Report();

 private:
  // Returns zero for a primary. Until a follower is first current, it counts
  // from the start.
  Clock::duration Lag() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void UpdateHealth() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Store& store_;
  Feed* const feed_;
  Health& health_;
  prometheus::Registry& registry_;
  const std::chrono::seconds max_lag_;
  const Clock::time_point start_ = Clock::now();
  mutable Mutex mutex_;
  std::condition_variable changed_;
  Facts facts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REPLICATION_STANDING_H_
