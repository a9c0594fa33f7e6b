// The part of Role that changes the primary by hand.

#include <algorithm>
#include <chrono>

#include "client/transport/deadline.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "proto/replication.grpc.pb.h"
#include "server/replication/role.h"
#include "server/replication/role_file.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

constexpr absl::Duration kFenceTimeout = absl::Seconds(3);
constexpr std::chrono::milliseconds kBetweenFences{250};

// Waits until the follower has all that its fenced primary had, up to `epoch`.
absl::Status AwaitLastWrites(Standing& standing, const Store& store,
                             uint64_t epoch, Cancelled cancelled) {
  // A message that arrives this long after the fence was surely sent after it.
  constexpr std::chrono::milliseconds kInFlight{100};
  constexpr std::chrono::seconds kToReconnect{2};
  const Standing::Clock::time_point fenced_at = Standing::Clock::now();
  Standing::Clock::time_point linked_at = fenced_at;
  const auto is_over = [&](const Standing::Facts& facts) {
    if (facts.linked) linked_at = Standing::Clock::now();
    return Standing::Clock::now() > linked_at + kToReconnect ||
           (store.Pin()->epoch() >= epoch &&
            facts.current_at > fenced_at + kInFlight);
  };
  while (!standing.Await(is_over, kCancelPollInterval)) {
    AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
  }
  if (store.Pin()->epoch() >= epoch) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "a fenced daemon has epoch ", epoch, ", but stopped sending at epoch ",
      store.Pin()->epoch(),
      ": promote that one instead, or stop it to go on without those writes"));
}

}  // namespace

absl::StatusOr<v1::PromoteResponse> Role::Promote(const std::string& reached_at,
                                                  Cancelled cancelled) {
  AG_RETURN_IF_ERROR(shard_.CheckWhole("be promoted"));
  if (feed_ == nullptr) {
    return absl::FailedPreconditionError(
        "the daemon is read-only: restart it without --read-only");
  }
  const MutexLock one_at_a_time(promotion_mutex_);
  MutexLock lock(mutex_);
  const bool was_primary = is_primary_;
  const std::vector<std::string> others =
      SplitAddresses(absl::StrCat(primary_, ",", parts_.options.follow));
  if (parts_.options.advertise.empty() && !reached_at.empty()) {
    address_ = reached_at;
  }
  lock.unlock();
  if (was_primary) return AwaitLeading({}, cancelled);
  if (parts_.health.stopped()) {
    return absl::FailedPreconditionError(
        "this daemon's writes have stopped: restart it first");
  }
  if (!standing_.facts().current_at && IsBlank(*parts_.store.Pin())) {
    return absl::FailedPreconditionError(
        "this daemon has not yet copied the graph, so it cannot take over");
  }
  const uint64_t term = standing_.facts().term + 1;
  AG_ASSIGN_OR_RETURN(
      const v1::PromoteResponse response,
      FenceAll({others.begin(), others.end()}, term, cancelled));
  lock.lock();
  records::RoleFile promoted;
  promoted.set_random(record_.random());
  promoted.set_term(term);
  promoted.set_promoted_from(parts_.options.follow);
  promoted.set_reached_at(reached_at);
  *promoted.mutable_unfenced() = response.unfenced();
  AG_RETURN_IF_ERROR(WriteRoleFile(parts_.path, promoted));
  record_ = promoted;
  LeadLocked(term, std::nullopt);
  lock.unlock();
  return AwaitLeading(response, cancelled);
}

absl::StatusOr<v1::PromoteResponse> Role::FenceAll(
    const std::set<std::string>& others, uint64_t term, Cancelled cancelled) {
  v1::PromoteResponse response;
  std::optional<uint64_t> last_epoch;
  for (const std::string& other : others) {
    const absl::StatusOr<v1::FenceResponse> fenced =
        SendFence(other, term, cancelled);
    if (IsDown(fenced.status())) {
      response.add_unfenced(other);
      continue;
    }
    AG_RETURN_IF_ERROR(At("cannot fence " + other, fenced.status()));
    if (fenced->term() > term) {
      return absl::FailedPreconditionError(absl::StrCat(
          other,
          " knows of a later primary, which this daemon has not followed"));
    }
    last_epoch = std::max(last_epoch.value_or(0), fenced->epoch());
  }
  // A copy that has parted is promoted in order to be kept as it is.
  if (last_epoch && standing_.facts().parted.ok()) {
    AG_RETURN_IF_ERROR(
        AwaitLastWrites(standing_, parts_.store, *last_epoch, cancelled));
  }
  return response;
}

absl::StatusOr<v1::PromoteResponse> Role::AwaitLeading(
    v1::PromoteResponse response, Cancelled cancelled) {
  while (!standing_.Await(&Standing::Facts::leading, kCancelPollInterval)) {
    AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
  }
  standing_.Report();
  response.set_term(standing_.facts().term);
  response.set_epoch(parts_.store.Pin()->epoch());
  return response;
}

absl::StatusOr<v1::FenceResponse> Role::SendFence(const std::string& to,
                                                  uint64_t term,
                                                  Cancelled cancelled) const {
  AG_ASSIGN_OR_RETURN(const std::unique_ptr<Channel> channel,
                      Channel::Open(to, {.timeout = kFenceTimeout,
                                         .credentials = parts_.options.peers}));
  v1::FenceRequest request;
  request.set_identity(IdentityIn(parts_.store.Pin()->cursors()));
  request.set_member(member());
  request.set_term(term);
  request.set_primary(address());
  v1::FenceResponse response;
  v1::ReplicationService::Stub stub(channel->shared());
  AG_RETURN_IF_ERROR(channel->Unary(stub,
                                    &v1::ReplicationService::Stub::AsyncFence,
                                    request, response, cancelled));
  return response;
}

void Role::FenceUntilDone(uint64_t term, const std::stop_token& stop) {
  for (int next = 0; !stop.stop_requested(); ++next) {
    MutexLock lock(mutex_);
    if (record_.unfenced().empty()) return;
    const std::string other = record_.unfenced(next %= record_.unfenced_size());
    lock.unlock();
    const absl::StatusOr<v1::FenceResponse> fenced =
        SendFence(other, term, [&] { return stop.stop_requested(); });
    if (!fenced.ok()) {
      SleepUnlessStopped(kBetweenFences, stop);
      continue;
    }
    lock.lock();
    if (stop.stop_requested()) return;
    if (fenced->term() > term) {
      const absl::Status status = StepAside(fenced->term(), other);
      if (!status.ok()) parts_.on_fatal(status);
      return;
    }
    spdlog::info("has fenced {}", other);
    record_.mutable_unfenced()->DeleteSubrange(next, 1);
    Save().IgnoreError();  // Fencing again after a restart does no harm.
  }
}

absl::StatusOr<v1::FenceResponse> Role::Fence(const v1::FenceRequest& request) {
  v1::FenceResponse response;
  // The address may now be that of another graph, or of the caller.
  if (feed_ == nullptr || request.member() == member() ||
      request.identity() == 0 ||
      request.identity() != IdentityIn(parts_.store.Pin()->cursors())) {
    return response;
  }
  if (!parts_.options.cluster.empty()) {
    return absl::FailedPreconditionError(
        "the daemon is a member of a cluster, which chooses its own primary");
  }
  AG_RETURN_IF_ERROR(Channel::Open(request.primary(), {}).status());
  AG_RETURN_IF_ERROR(Enroll());
  MutexLock lock(mutex_);
  response.set_term(standing_.facts().term);
  if (response.term() > request.term()) return response;
  AG_RETURN_IF_ERROR(StepAside(request.term(), request.primary()));
  lock.unlock();
  // This waits for a write that was already being committed.
  AG_ASSIGN_OR_RETURN(const auto writer, parts_.store.writer());
  response.set_epoch(writer->Lineages().first.epoch);
  return response;
}

absl::Status Role::StepAside(uint64_t term, const std::string& primary) {
  spdlog::warn("was fenced, and now follows {}", primary);
  standing_.Edit([&](Standing::Facts& facts) {
    facts.term = term;
    facts.suspect = true;
  });
  FollowLocked(
      SplitAddresses(absl::StrCat(primary, ",", parts_.options.follow)), {});
  record_.set_term(term);
  record_.set_fenced_by(primary);
  record_.clear_promoted_from();
  record_.clear_unfenced();
  record_.set_suspect(true);
  return Save();
}

}  // namespace aethergraph
