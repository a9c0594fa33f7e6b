#include "client/transport/replica_set.h"

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// How long a daemon that is alive may take to tell its role.
constexpr absl::Duration kProbe = absl::Seconds(2);

}  // namespace

absl::Status Pause(Cancelled cancelled) {
  std::this_thread::sleep_for(kCancelPollInterval);
  return CheckCancelled(cancelled);
}

bool WhileAlive::operator()() const {
  if (!silent_ && absl::Now() > next_probe_) {
    const Deadline deadline(kProbe, cancelled_);
    silent_ = IsDown(deadline.Explain(daemon_.GetRole(deadline).status(), ""));
    next_probe_ = absl::Now() + kBetweenProbes;
  }
  return silent_ || cancelled_();
}

absl::Status WhileAlive::Explain(const absl::Status& status) const {
  if (!silent_ || !absl::IsCancelled(status)) return status;
  return absl::UnavailableError("a daemon has stopped answering");
}

ReplicaSet::ReplicaSet(const std::vector<std::string>& addresses,
                       ConnectOptions options)
    : options_(std::move(options)),
      patience_(std::exchange(options_.patience, absl::ZeroDuration())) {
  if (options_.seen == nullptr) options_.seen = std::make_shared<SeenEpoch>();
  for (const std::string& address : addresses) replicas_.push_back({address});
}

absl::Status ReplicaSet::ConnectToAll(Cancelled cancelled) {
  absl::Status down;
  std::string all_down;
  std::vector<const Replica*> answering;
  for (Replica& replica : replicas_) {
    const absl::Status status =
        Try(replica, cancelled,
            [](const Daemon&, Cancelled) { return absl::OkStatus(); });
    if (IsDown(status)) {
      down = status;
      absl::StrAppend(&all_down, "; ", status.message());
      continue;
    }
    if (IsForeign(status)) return Invalid(status.message());
    AG_RETURN_IF_ERROR(At(replica.address, status));
    answering.push_back(&replica);
  }
  // The first ones were checked before it was known that there are copies.
  const MutexLock lock(mutex_);
  for (const Replica* replica : answering) {
    const absl::Status status = CheckRole(*replica);
    if (IsForeign(status)) return Invalid(status.message());
  }
  if (shard_count_ == 0 && std::ranges::any_of(replicas_, &Replica::is_shard)) {
    return {down.ok() ? absl::StatusCode::kInvalidArgument
                      : absl::StatusCode::kUnavailable,
            MissingShard() + all_down};
  }
  if (!answering.empty() || has_copies_) return absl::OkStatus();
  return At("no replica answers", down);
}

bool ReplicaSet::has_copies() const {
  const MutexLock lock(mutex_);
  return has_copies_;
}

Transport ReplicaSet::transport() const {
  const MutexLock lock(mutex_);
  const auto shares_memory = [](const Replica& replica) {
    return replica.source != nullptr &&
           replica.source->transport() == Transport::kSharedMemory;
  };
  return std::ranges::any_of(replicas_, shares_memory)
             ? Transport::kSharedMemory
             : Transport::kTcp;
}

absl::Status ReplicaSet::OnAny(Among among, Prefer prefer, Cancelled cancelled,
                               Work work) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  const absl::Time start = absl::Now();
  while (true) {
    absl::Status down;
    absl::Status refused;
    std::vector<Replica*> untried = All(among);
    if (untried.empty()) {
      return absl::FailedPreconditionError(
          among == Among::kShards
              ? "none of these daemons is a shard any more: connect anew"
              : "these daemons are all shards, and this needs the whole graph: "
                "list the primary too");
    }
    while (!untried.empty()) {
      Replica& replica = Choose(untried, prefer);
      absl::Status status =
          Try(replica, cancelled, [&](const Daemon& one, Cancelled stop) {
            // It may have told its role only now.
            if (std::ranges::contains(All(among), &replica)) {
              return work(one, stop);
            }
            return absl::UnavailableError(absl::StrCat(
                replica.address, " is ", RoleOf(one).shard.Label()));
          });
      if (absl::IsNotFound(status) && among != Among::kShards) {
        return status;  // Such as a tag that the primary has dropped.
      }
      if (IsForeign(status)) {
        down = absl::UnavailableError(status.message());
      } else if (IsDown(status) || IsRefusal(status)) {
        (IsDown(status) ? down : refused).Update(status);
      } else {
        return status;
      }
    }
    AG_RETURN_IF_ERROR(refused);
    // During a failover, every follower may be one write behind.
    if (absl::Now() - start > (has_copies() || has_shards()
                                   ? timeout()
                                   : std::min(patience_, timeout()))) {
      return At("no replica answers", down);
    }
    AG_RETURN_IF_ERROR(Pause(cancelled));
  }
}

absl::Status ReplicaSet::OnPrimary(Cancelled cancelled, Work work) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  const absl::Time give_up = absl::Now() + timeout();
  absl::Status lost =
      absl::UnavailableError("all those that answer are followers");
  while (true) {
    if (KnownPrimary().value_or(nullptr) == nullptr) LookForPrimary(cancelled);
    AG_ASSIGN_OR_RETURN(Replica* const primary, KnownPrimary());
    if (primary != nullptr) {
      // The daemon's own refusals must not be taken for those of Check.
      std::optional<absl::Status> outcome;
      MutexLock lock(mutex_);
      const uint64_t term = primary->role.term;
      lock.unlock();
      lost = Try(*primary, cancelled, [&](const Daemon& one, Cancelled stop) {
        absl::Status status = work(one, stop);
        if (IsDown(status) || absl::IsCancelled(status)) return status;
        // The daemon may have become a follower, or may be about to, because
        // its disk has failed.
        if (!status.ok() &&
            !one->GetRole(stop).value_or(DaemonRole()).LeadsIn(term)) {
          return absl::UnavailableError(status.message());
        }
        outcome = status;
        return absl::OkStatus();
      });
      if (outcome) return *outcome;
      if (!IsDown(lost) && !IsForeign(lost)) return lost;
      lock.lock();
      if (primary->role.replicates()) {
        primary->role.kind = DaemonRole::Kind::kFollower;
      }
    }
    if (absl::Now() > give_up) {
      return absl::UnavailableError(
          absl::StrCat("there is no primary to write to: ", lost.message()));
    }
    AG_RETURN_IF_ERROR(Pause(cancelled));
  }
}

void ReplicaSet::OnEach(Cancelled cancelled, Work work) {
  for (Replica& replica : replicas_) {
    MutexLock lock(mutex_);
    if (replica.avoided_until > absl::Now()) continue;
    lock.unlock();
    Try(replica, cancelled, work).IgnoreError();
  }
}

std::vector<ReplicaSet::Replica*> ReplicaSet::All(Among among) {
  std::vector<Replica*> all;
  all.reserve(replicas_.size());
  const MutexLock lock(mutex_);
  for (Replica& replica : replicas_) {
    if (among == Among::kAll || !replica.told_role ||
        replica.role.shard.whole() == (among == Among::kWhole)) {
      all.push_back(&replica);
    }
  }
  return all;
}

const ReplicaSet::Replica& ReplicaSet::ReplicaOf(const Daemon& daemon) const {
  return *std::ranges::find(replicas_, daemon, &Replica::source);
}

std::string ReplicaSet::AddressOf(const Daemon& daemon) const {
  const MutexLock lock(mutex_);
  return ReplicaOf(daemon).address;
}

DaemonRole ReplicaSet::RoleOf(const Daemon& daemon) const {
  const MutexLock lock(mutex_);
  return ReplicaOf(daemon).role;
}

ReplicaSet::Replica& ReplicaSet::Choose(std::vector<Replica*>& untried,
                                        Prefer prefer) {
  const absl::Time now = absl::Now();
  const MutexLock lock(mutex_);
  const auto rank = [&](const Replica* one) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    const bool preferred = prefer == Prefer::kPrimary
                               ? one->role.kind == DaemonRole::Kind::kPrimary
                               : prefer == Prefer::kSameAsBefore &&
                                     has_copies_ && one == same_as_before_;
    const bool balanced = prefer != Prefer::kListedFirst;
    return std::tuple(std::max(one->avoided_until, now), IsFrozen(*one),
                      !preferred, balanced ? one->calls : 0,
                      balanced ? one->last_turn : 0);
  };
  Replica* best = untried.front();
  for (Replica* const other : untried) {
    if (rank(other) < rank(best)) best = other;
  }
  std::erase(untried, best);
  best->last_turn = ++turns_;
  if (prefer == Prefer::kSameAsBefore) same_as_before_ = best;
  return *best;
}

absl::StatusOr<ReplicaSet::Daemon> ReplicaSet::Connect(Replica& replica,
                                                       Cancelled cancelled) {
  MutexLock lock(mutex_);
  if (replica.source != nullptr) return replica.source;
  const Deadline deadline(has_copies_ ? kProbe : kSoon, cancelled);
  lock.unlock();
  const absl::StatusOr<Daemon> source =
      RemoteSource::Connect(replica.address, options_, deadline);
  AG_RETURN_IF_ERROR(deadline.Explain(source.status(), replica.address));
  lock.lock();
  // Another thread may have connected meanwhile.
  if (replica.source == nullptr) replica.source = *source;
  return replica.source;
}

absl::Status ReplicaSet::Try(Replica& replica, Cancelled cancelled, Work work) {
  const absl::Time start = absl::Now();
  MutexLock lock(mutex_);
  ++replica.calls;
  const bool has_stand_ins = has_copies_ || shard_count_ > 0;
  lock.unlock();
  absl::Status status = [&] {
    AG_ASSIGN_OR_RETURN(const Daemon source, Connect(replica, cancelled));
    const auto call = [&](Cancelled stop) {
      AG_RETURN_IF_ERROR(Check(replica, *source, stop));
      return work(source, stop);
    };
    if (!has_stand_ins) return call(cancelled);
    const WhileAlive alive(*source, cancelled);
    return alive.Explain(call(alive));
  }();
  RecordOutcome(replica, status, start);
  lock.lock();
  --replica.calls;
  return status;
}

void ReplicaSet::RecordOutcome(Replica& replica, const absl::Status& status,
                               absl::Time start) {
  const absl::Time now = absl::Now();
  const MutexLock lock(mutex_);
  // Avoiding a replica for nine times as long as it took to fail means that one
  // that hangs wastes at most a tenth of the time.
  replica.avoided_until =
      IsDown(status) || IsForeign(status)
          ? now + std::max(absl::Seconds(1), 9 * (now - start))
          : absl::InfinitePast();
}

absl::StatusOr<ReplicaSet::Replica*> ReplicaSet::KnownPrimary() {
  const MutexLock lock(mutex_);
  if (std::ranges::all_of(replicas_, &Replica::is_shard)) {
    return absl::FailedPreconditionError(
        "these daemons are all shards, which are only for reading the graph: "
        "list their primary too, if they follow one");
  }
  if (!has_copies_) {
    return absl::FailedPreconditionError(
        "these daemons have no primary, and replicas are only for reading the "
        "graph: connect to one daemon");
  }
  Replica* found = nullptr;
  for (Replica& replica : replicas_) {
    if (replica.role.kind != DaemonRole::Kind::kPrimary ||
        !CheckRole(replica).ok()) {
      continue;
    }
    if (found != nullptr && found->address != replica.address) {
      return absl::FailedPreconditionError(absl::StrCat(
          found->address, " and ", replica.address,
          " are both primaries: make one of them follow the other"));
    }
    found = &replica;
  }
  return found;
}

void ReplicaSet::LookForPrimary(Cancelled cancelled) {
  for (std::vector<Replica*> untried = All(Among::kWhole); !untried.empty();) {
    Replica& replica = Choose(untried, Prefer::kIdlest);
    const Deadline deadline(kProbe / 2, cancelled);
    if (const absl::StatusOr<Daemon> source = Connect(replica, deadline);
        source.ok()) {
      AskRole(replica, **source, deadline).IgnoreError();
    }
    if (KnownPrimary().value_or(nullptr) != nullptr) return;
  }
}

}  // namespace aethergraph
