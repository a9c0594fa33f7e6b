#ifndef AETHERGRAPH_SERVER_LEASES_H_
#define AETHERGRAPH_SERVER_LEASES_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <thread>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/store/snapshot.h"
#include "prometheus/gauge.h"
#include "proto/graph.pb.h"
#include "server/quota.h"

namespace aethergraph {

// Holds the snapshots that clients have pinned. A lease expires when it has
// gone unused for one term, so a dead client holds no memory for long.
// Thread-safe.
class Leases {
 public:
  // The limit for all clients together.
  static constexpr size_t kMaxLeases = 4096;

  // Keeps the gauge `count` at the number of leases.
  Leases(std::chrono::milliseconds term, Allowance max_per_client,
         prometheus::Gauge& count);

  // Pins `snapshot` for `client`. The lease's id is never zero.
  absl::StatusOr<v1::Lease> Grant(const Caller& client,
                                  const PinnedSnapshot& snapshot);

  // Returns the lease's snapshot, and renews the lease for another term.
  absl::StatusOr<PinnedSnapshot> Use(uint64_t id);

  // Ends the lease. An unknown or expired id is ignored.
  void Release(uint64_t id);

 private:
  using Clock = std::chrono::steady_clock;

  struct Lease {
    PinnedSnapshot snapshot;
    Clock::time_point expiry;
    Quota::Share share;  // Counts against the client's limit.
  };

  void ExpireUntilStopped(const std::stop_token& stop);

  const std::chrono::milliseconds term_;
  prometheus::Gauge& count_;
  Quota quota_;
  Mutex mutex_;
  std::map<uint64_t, Lease> leases_ ABSL_GUARDED_BY(mutex_);
  std::jthread expirer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LEASES_H_
