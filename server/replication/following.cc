// The part of Role that follows a primary.

#include <algorithm>
#include <chrono>
#include <utility>

#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "proto/replication.grpc.pb.h"
#include "server/replication/role.h"
#include "spdlog/spdlog.h"

namespace aethergraph {

class Role::Listener final : public FollowListener {
 public:
  Listener(Role& role, const std::string& address, const std::stop_token& stop)
      : role_(role), address_(address), stop_(stop) {}

  void OnMatched(uint64_t term) override {
    const MutexLock lock(role_.mutex_);
    if (stop_.stop_requested()) return;
    // A fenced primary serves its followers until the new one has taken over.
    role_.feed_->StepDown();
    role_.SetPrimary(address_);
    role_.MarkTrusted(term);
    role_.standing_.Edit([&](Standing::Facts& facts) {
      facts.term = term;
      facts.linked = true;
      facts.suspect = false;
      facts.error = facts.parted = absl::OkStatus();
    });
  }

  void OnCommitted(uint64_t epoch) override {
    if (!std::exchange(announced_, true)) {
      spdlog::info("following {}", address_);
    }
    role_.standing_.Edit(
        [&](Standing::Facts& facts) { facts.primary_epoch = epoch; });
  }

  void OnCurrent(Standing::Clock::time_point time) override {
    role_.standing_.Edit(
        [&](Standing::Facts& facts) { facts.current_at = time; });
  }

 private:
  Role& role_;
  const std::string& address_;
  const std::stop_token& stop_;
  bool announced_ = false;
};

void Role::FollowUntilStopped(std::vector<std::string> addresses,
                              Membership membership,
                              const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kShortestPause{20};
  constexpr std::chrono::milliseconds kLongestPause{500};
  std::chrono::milliseconds pause = kShortestPause;
  const size_t given = addresses.size();
  do {
    const Standing::Facts before = standing_.facts();
    absl::Status error;
    // A round tries each address, and those that their daemons refer to.
    for (size_t i = 0; i < addresses.size() && !stop.stop_requested(); ++i) {
      const absl::Status status = TryPrimary(i, addresses, membership, stop);
      if (!HasParted(error)) error = status;
    }
    // The latest referrals are kept, in case those who gave them go away.
    constexpr size_t kMaxReferrals = 8;
    if (addresses.size() > given + kMaxReferrals) {
      addresses.erase(addresses.begin() + static_cast<ptrdiff_t>(given));
    }
    standing_.Edit([&](Standing::Facts& facts) { facts.linked = false; });
    if (stop.stop_requested()) return;
    if (HasParted(error)) {
      const MutexLock lock(mutex_);
      feed_->StepDown();
      MarkSuspect().IgnoreError();
    }
    standing_.Edit([&](Standing::Facts& facts) {
      const bool worked = facts.current_at != before.current_at;
      pause = worked ? kShortestPause : std::min(2 * pause, kLongestPause);
      if (facts.error.code() != error.code()) {
        spdlog::log(HasParted(error) ? spdlog::level::err : spdlog::level::warn,
                    "cannot follow: {}", error.message());
      }
      ++facts.rounds;
      facts.error = error;
      if (HasParted(error)) facts.parted = error;
    });
  } while (!parts_.health.stopped() && SleepUnlessStopped(pause, stop));
}

absl::Status Role::TryPrimary(size_t index, std::vector<std::string>& addresses,
                              Membership membership,
                              const std::stop_token& stop) {
  const std::string address = addresses[index];
  const auto stopped = [&] { return stop.stop_requested(); };
  AG_ASSIGN_OR_RETURN(
      const std::unique_ptr<Channel> channel,
      Channel::Open(address, {.credentials = parts_.options.peers}));
  Listener listener(*this, address, stop);
  absl::Status status;
  while (status.ok()) {
    status = ReceiveLog(parts_.store, *channel, member(), membership, listener,
                        stopped);
  }
  if (HasParted(status) || absl::IsUnavailable(status)) return status;
  v1::ReplicationService::Stub stub(channel->shared());
  if (v1::Role role;
      membership.term == 0 && absl::IsFailedPrecondition(status) &&
      channel
          ->Unary(stub, &v1::ReplicationService::Stub::AsyncGetRole,
                  v1::GetRoleRequest(), role, stopped)
          .ok() &&
      !role.primary().empty() &&
      !std::ranges::contains(addresses, role.primary())) {
    addresses.push_back(role.primary());
  }
  return At(address, status);
}

}  // namespace aethergraph
