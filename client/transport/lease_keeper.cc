#include "client/transport/lease_keeper.h"

#include <new>
#include <span>
#include <system_error>
#include <vector>

#include "client/transport/deadline.h"
#include "engine/base/status.h"
#include "proto/wire.h"

namespace aethergraph {

absl::Status LeaseKeeper::Keep(const v1::Lease& lease) try {
  const MutexLock lock(mutex_);
  period_ = std::chrono::milliseconds(lease.milliseconds() / 4 + 1);
  period_changed_.notify_one();
  if (!thread_.joinable()) {
    thread_ =
        std::jthread([this](const std::stop_token& stop) { RenewUntil(stop); });
  }
  leases_.insert(lease.id());
  return absl::OkStatus();
} catch (const std::system_error& error) {
  return OverLimit("cannot start the thread that renews snapshots: ",
                   error.what());
}

void LeaseKeeper::Release(const v1::Lease& lease) {
  if (!CheckNotForked().ok()) return;  // The lease is still the parent's.
  {
    const MutexLock lock(mutex_);
    leases_.erase(lease.id());
  }
  // If this fails, the lease ends with its term.
  v1::ReleaseResponse response;
  channel_
      .Unary(&Stub::AsyncRelease, lease, response,
             Deadline(absl::Seconds(1), NeverCancelled))
      .IgnoreError();
}

void LeaseKeeper::RenewUntil(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      MutexLock lock(mutex_);
      const std::chrono::milliseconds period = period_;
      period_changed_.wait_for(lock, stop, period,
                               [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                                 return period_ != period;
                               });
      if (leases_.empty() || stop.stop_requested()) continue;
      const std::vector<uint64_t> leases(leases_.begin(), leases_.end());
      lock.unlock();
      // After a restart of the daemon, we may hold more than it allows in a
      // call.
      for (std::span left = leases; !left.empty();) {
        const auto some = left.first(std::min<size_t>(left.size(), 1024));
        left = left.subspan(some.size());
        v1::RenewAllRequest request;
        wire::Fill(request.mutable_leases(), some);
        Renew(request, [&] { return stop.stop_requested(); });
      }
    } catch (const std::bad_alloc&) {
      continue;  // There are three more tries before a lease expires.
    }
  }
}

// A failure is ignored here, since the snapshot's next read will report it.
void LeaseKeeper::Renew(const v1::RenewAllRequest& request,
                        Cancelled cancelled) const {
  v1::RenewAllResponse response;
  if (!absl::IsUnimplemented(
          channel_.Unary(&Stub::AsyncRenewAll, request, response, cancelled))) {
    return;
  }
  // A daemon of the first release renews only one lease in each call.
  for (const uint64_t id : request.leases()) {
    if (cancelled()) return;
    v1::Lease lease;
    lease.set_id(id);
    v1::Lease renewed;
    channel_.Unary(&Stub::AsyncRenew, lease, renewed, cancelled).IgnoreError();
  }
}

}  // namespace aethergraph
