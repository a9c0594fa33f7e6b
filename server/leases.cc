#include "server/leases.h"

#include "engine/base/random.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"

namespace aethergraph {

Leases::Leases(std::chrono::milliseconds term, Allowance max_per_client,
               prometheus::Gauge& count)
    : term_(term),
      count_(count),
      quota_(max_per_client),
      expirer_(
          [this](const std::stop_token& stop) { ExpireUntilStopped(stop); }) {}

absl::StatusOr<v1::Lease> Leases::Grant(const Caller& client,
                                        const PinnedSnapshot& snapshot) {
  Quota::Share share = quota_.Take(client, 1);
  if (share == nullptr) {
    return OverLimit("this client has pinned ", quota_.LimitReachedBy(client),
                     " snapshots, which is the limit of --client-pins");
  }
  // Ids are random, so that an id from before a restart finds no lease.
  const uint64_t id = Unpredictable() | 1;
  const MutexLock lock(mutex_);
  if (leases_.size() == kMaxLeases) {
    return OverLimit("clients have pinned ", kMaxLeases,
                     " snapshots, which is the limit");
  }
  leases_.emplace(id, Lease{snapshot, Clock::now() + term_, std::move(share)});
  count_.Increment();
  v1::Lease lease;
  lease.set_id(id);
  lease.set_epoch(snapshot->epoch());
  lease.set_milliseconds(term_.count());
  return lease;
}

absl::StatusOr<PinnedSnapshot> Leases::Use(uint64_t id) {
  const MutexLock lock(mutex_);
  const auto found = leases_.find(id);
  if (found == leases_.end()) {
    return absl::FailedPreconditionError(
        "the snapshot's lease has expired, or the daemon has restarted: take a "
        "new snapshot");
  }
  found->second.expiry = Clock::now() + term_;
  return found->second.snapshot;
}

void Leases::Release(uint64_t id) {
  const MutexLock lock(mutex_);
  count_.Decrement(static_cast<double>(leases_.erase(id)));
}

void Leases::ExpireUntilStopped(const std::stop_token& stop) {
  while (SleepUnlessStopped(term_ / 4, stop)) {
    const MutexLock lock(mutex_);
    const auto has_expired = [now = Clock::now()](const auto& entry) {
      return entry.second.expiry < now;
    };
    count_.Decrement(static_cast<double>(std::erase_if(leases_, has_expired)));
  }
}

}  // namespace aethergraph
