// The part of ReplicaSet that finds a daemon for each shard.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "client/transport/replica_set.h"
#include "engine/base/status.h"

namespace aethergraph {

std::string ReplicaSet::Label(const Replica& replica) {
  if (!replica.is_shard()) return replica.address;
  return absl::StrCat(replica.role.shard.Label(), " at ", replica.address);
}

bool ReplicaSet::has_shards() const {
  const MutexLock lock(mutex_);
  return shard_count_ > 0;
}

bool ReplicaSet::has_spare_shards() const {
  const MutexLock lock(mutex_);
  const auto may_be_shard = [](const Replica& replica) {
    return replica.is_shard() || !replica.told_role;
  };
  return std::ranges::count_if(replicas_, may_be_shard) > shard_count_;
}

bool ReplicaSet::IsShardThatFailedLately(const Daemon& daemon) const {
  const MutexLock lock(mutex_);
  const Replica& replica = ReplicaOf(daemon);
  return replica.is_shard() && replica.avoided_until != absl::InfinitePast();
}

std::vector<std::vector<std::string>> ReplicaSet::shards() const {
  const MutexLock lock(mutex_);
  std::vector<std::vector<std::string>> addresses(shard_count_);
  for (const Replica& replica : replicas_) {
    if (replica.is_shard() && replica.role.shard.count == shard_count_) {
      addresses[replica.role.shard.index].push_back(replica.address);
    }
  }
  return addresses;
}

uint32_t ReplicaSet::CompleteSet(
    absl::FunctionRef<bool(const Replica&)> usable) const {
  std::map<uint32_t, std::set<uint32_t>> indexes;  // By the count of shards.
  for (const Replica& replica : replicas_) {
    if (replica.is_shard() && usable(replica)) {
      indexes[replica.role.shard.count].insert(replica.role.shard.index);
    }
  }
  uint32_t largest = 0;
  for (const auto& [count, present] : indexes) {
    if (present.size() < count) continue;
    if (count == shard_count_) return count;
    largest = count;
  }
  return largest;
}

bool ReplicaSet::ChooseSet(const std::vector<Replica*>& refused) {
  const absl::Time now = absl::Now();
  const MutexLock lock(mutex_);
  const uint32_t count = CompleteSet([&](const Replica& replica) {
    return replica.avoided_until <= now &&
           !std::ranges::contains(refused, &replica);
  });
  if (count > 0) shard_count_ = count;
  return count > 0;
}

std::string ReplicaSet::MissingShard() const {
  std::map<uint32_t, std::set<uint32_t>> indexes;
  std::vector<std::string> found;
  for (const Replica& replica : replicas_) {
    if (!replica.is_shard()) continue;
    indexes[replica.role.shard.count].insert(replica.role.shard.index);
    found.push_back(Label(replica));
  }
  std::vector<std::string> missing;
  for (const auto& [count, present] : indexes) {
    for (uint32_t index = 0; index < count; ++index) {
      if (!present.contains(index)) {
        missing.push_back(Shard{index, count}.Label());
      }
    }
  }
  return absl::StrCat("no set of shards is complete: the list lacks ",
                      absl::StrJoin(missing, ", "), ", and has ",
                      absl::StrJoin(found, ", "));
}

absl::Status ReplicaSet::OnOwners(
    Cancelled cancelled, absl::FunctionRef<absl::Status(Owners&)> work) {
  AG_RETURN_IF_ERROR(CheckNotForked());
  const absl::Time give_up = absl::Now() + timeout();
  std::vector<Replica*> refused;
  size_t late_tries = 0;
  while (true) {
    absl::Status status;
    {
      MutexLock lock(mutex_);
      const uint32_t count = shard_count_;
      lock.unlock();
      Owners owners(*this, count, refused, cancelled);
      status = work(owners);
      if (status.ok() || owners.blamed_ == nullptr) return status;
      if (IsRefusal(status)) refused.push_back(owners.blamed_->replica);
    }
    if (IsRefusal(status)) {
      if (!ChooseSet(refused)) return status;
      continue;
    }
    if (!IsDown(status) && !IsForeign(status)) return status;
    // A call that hangs uses up the timeout, and others still get their try.
    const bool has_others = ChooseSet(refused);
    if (absl::Now() > give_up &&
        (!has_others || ++late_tries > replicas_.size())) {
      return absl::UnavailableError(status.message());
    }
    if (has_others) continue;
    refused.clear();
    AG_RETURN_IF_ERROR(Pause(cancelled));
    // Another daemon of the list may have come up as that shard.
    OnEach(cancelled,
           [](const Daemon&, Cancelled) { return absl::OkStatus(); });
  }
}

ReplicaSet::Owners::~Owners() {
  const MutexLock lock(set_.mutex_);
  for (const Turn& turn : turns_) {
    if (turn.replica == nullptr) continue;
    --turn.replica->calls;
    if (blamed_ == nullptr) turn.replica->avoided_until = absl::InfinitePast();
  }
}

absl::StatusOr<const ReplicaSet::Owners::Owner*> ReplicaSet::Owners::Take(
    uint32_t shard) {
  const Shard wanted = {shard, count()};
  Turn& turn = turns_[shard];
  std::vector<Replica*> candidates;
  MutexLock lock(set_.mutex_);
  for (Replica& replica : set_.replicas_) {
    if (replica.role.shard == wanted &&
        !std::ranges::contains(refused_, &replica)) {
      candidates.push_back(&replica);
    }
  }
  lock.unlock();
  if (candidates.empty()) {
    blamed_ = &turn;
    return absl::UnavailableError(
        absl::StrCat("no daemon of the list is ", wanted.Label(), " any more"));
  }
  Replica& replica = set_.Choose(candidates, Prefer::kIdlest);
  lock.lock();
  turn.replica = &replica;
  ++replica.calls;
  const Daemon daemon = replica.source;
  lock.unlock();
  const Owner& owner =
      turn.owner.emplace(daemon, WhileAlive(*daemon, cancelled_));
  AG_RETURN_IF_ERROR(Blame(shard, set_.Check(replica, *daemon, owner.stop)));
  if (const Shard now = set_.RoleOf(daemon).shard; now != wanted) {
    return Blame(shard, absl::UnavailableError("it is now " + now.Label()));
  }
  return &owner;
}

absl::Status ReplicaSet::Owners::Blame(uint32_t shard,
                                       const absl::Status& status) {
  const Turn& turn = turns_[shard];
  if (status.ok() || !turn.owner) return status;
  blamed_ = &turn;
  absl::Status explained = turn.owner->stop.Explain(status);
  set_.RecordOutcome(*turn.replica, explained, start_);
  // Errors of the query itself read as they do from one daemon.
  if (!IsDown(explained) && !absl::IsNotFound(explained)) return explained;
  return At(absl::StrCat(Shard{shard, count()}.Label(), " at ",
                         turn.replica->address),
            explained);
}

}  // namespace aethergraph
