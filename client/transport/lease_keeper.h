#ifndef AETHERGRAPH_CLIENT_TRANSPORT_LEASE_KEEPER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_LEASE_KEEPER_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <set>
#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "client/transport/channel.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Keeps the leases of one connection's snapshots from expiring. However many
// there are, they take one thread, and one call for each 1,024. Thread-safe.
class LeaseKeeper {
 public:
  // The channel outlives the keeper.
  explicit LeaseKeeper(const Channel& channel) : channel_(channel) {}

  // Renews the lease from now on. The first one starts the thread.
  absl::Status Keep(const v1::Lease& lease);

  // Stops renewing the lease, and gives it back to the daemon.
  void Release(const v1::Lease& lease);

 private:
  void RenewUntil(const std::stop_token& stop);
  void Renew(const v1::RenewAllRequest& request, Cancelled cancelled) const;

  const Channel& channel_;
  Mutex mutex_;
  std::set<uint64_t> leases_ ABSL_GUARDED_BY(mutex_);
  // A quarter of the newest lease's term.
  std::chrono::milliseconds period_ ABSL_GUARDED_BY(mutex_) = {};
  std::condition_variable_any period_changed_;
  // It is the last member, so that it is joined first.
  std::jthread thread_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_LEASE_KEEPER_H_
