#ifndef AETHERGRAPH_SERVER_LEASES_H_
#define AETHERGRAPH_SERVER_LEASES_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "engine/store/snapshot.h"
#include "prometheus/gauge.h"
#include "server/quota.h"

namespace aethergraph {

// The snapshots that clients have pinned. One that goes unused for a term is
// let go, so a dead client holds no memory for long. Thread-safe.
class Leases {
 public:
  static constexpr size_t kMaxLeases = 4096;

  Leases(std::chrono::milliseconds term, size_t for_each_client,
         prometheus::Gauge& count);

  std::chrono::milliseconds term() const { return term_; }

  // Returns the lease's id, which is not zero.
  absl::StatusOr<uint64_t> Grant(const std::string& client,
                                 const PinnedSnapshot& snapshot);

  // Also starts a new term.
  absl::StatusOr<PinnedSnapshot> Use(uint64_t id);

  void Release(uint64_t id);

 private:
  using Clock = std::chrono::steady_clock;

  struct Lease {
    PinnedSnapshot snapshot;
    Clock::time_point expiry;
    Quota::Share share;
  };

  void Expire(const std::stop_token& stop);

  const std::chrono::milliseconds term_;
  prometheus::Gauge& count_;
  Quota quota_;
  std::mutex mutex_;
  std::map<uint64_t, Lease> leases_;
  std::jthread expirer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LEASES_H_
