// The part of ReplicaSet that decides whether a daemon may be read.

#include <algorithm>

#include "client/transport/deadline.h"
#include "client/transport/replica_set.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Whether `later` has all the types and attributes of `earlier`, in the same
// places. Counts and epochs may differ: one replica can be ahead of another.
bool Extends(const Schema& later, const Schema& earlier) {
  return std::ranges::all_of(earlier.types(), [&](TypeId type) {
    if (!later.Check(type).ok()) return false;
    const std::vector<AttributeInfo>& had = earlier[type].attributes;
    return later.Label(type) == earlier.Label(type) &&
           (earlier[type].external_ids == ExternalIds::kNone ||
            later[type].external_ids == earlier[type].external_ids) &&
           std::ranges::mismatch(had, later[type].attributes).in1 == had.end();
  });
}

bool HaveSameTypes(const Schema& a, const Schema& b) {
  return Extends(a, b) && Extends(b, a);
}

}  // namespace

absl::Status ReplicaSet::Check(Replica& replica, RemoteSource& source,
                               Cancelled cancelled) {
  MutexLock lock(mutex_);
  const bool was_checked = IsChecked(replica);
  if (was_checked && CheckRole(replica).ok()) return absl::OkStatus();
  lock.unlock();
  AG_RETURN_IF_ERROR(AskRole(replica, source, cancelled));
  lock.lock();
  AG_RETURN_IF_ERROR(CheckRole(replica));
  const bool role_suffices = has_copies_ || replica.is_shard();
  if (role_suffices) replica.checked_at = source.disconnections();
  if (role_suffices || was_checked) return absl::OkStatus();
  lock.unlock();
  return CheckIsAlike(replica, source, cancelled);
}

bool ReplicaSet::IsChecked(const Replica& replica) const {
  return replica.source != nullptr &&
         replica.checked_at == replica.source->disconnections();
}

absl::Status ReplicaSet::AskRole(Replica& replica, RemoteSource& source,
                                 Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const DaemonRole role, source.GetRole(cancelled));
  const MutexLock lock(mutex_);
  replica.role = role;
  replica.told_role = true;
  if (role.replicates()) {
    has_copies_ = true;
    if (identity_ == 0) {
      identity_ = role.identity;
      identity_from_ = Label(replica);
    }
    if (identity_ == role.identity) term_ = std::max(term_, role.term);
  } else if (replica.is_shard() && !first_shard_.is_shard()) {
    first_shard_ = {.address = replica.address, .role = role};
  }
  if (replica.is_shard() && shard_count_ == 0) {
    shard_count_ =
        CompleteSet([&](const Replica& one) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
          return !IsForeign(CheckRole(one));
        });
  }
  return absl::OkStatus();
}

absl::Status ReplicaSet::CheckReadOnlyShard(const Replica& replica) const {
  const DaemonRole& role = replica.role;
  const DaemonRole& first = first_shard_.role;
  const bool same_graph = role.identity != 0 && first.identity != 0
                              ? role.identity == first.identity
                              : role.fingerprint == first.fingerprint;
  if (same_graph && role.epoch == first.epoch && role.run == first.run) {
    return absl::OkStatus();
  }
  return absl::AbortedError(absl::StrCat(
      Label(replica), " and ",
      first_shard_.address == replica.address ? "the earlier " : "",
      Label(first_shard_),
      same_graph ? " have different versions of the graph"
                 : " are not parts of one graph"));
}

absl::Status ReplicaSet::CheckRole(const Replica& replica) const {
  const DaemonRole& role = replica.role;
  const auto unavailable = [&](std::string_view why) {
    return absl::UnavailableError(absl::StrCat(replica.address, why));
  };
  const auto is_same_graph = [&](const Replica& other) {
    return &other != &replica && role.identity != 0 &&
           other.role.identity == role.identity;
  };
  if (IsFrozen(replica) && std::ranges::any_of(replicas_, is_same_graph)) {
    return unavailable(
        " is read-only, at an epoch that the connection has passed");
  }
  if (!has_copies_) {
    return replica.is_shard() ? CheckReadOnlyShard(replica) : absl::OkStatus();
  }
  if (role.replicates() && role.identity == 0) {
    return unavailable(" has not yet copied the graph");
  }
  if (role.kind == DaemonRole::Kind::kAlone ||
      (identity_ != 0 && role.identity != identity_)) {
    if (std::ranges::any_of(replicas_, &Replica::is_shard)) {
      return absl::AbortedError(absl::StrCat(Label(replica), " and ",
                                             identity_from_,
                                             " are not parts of one graph"));
    }
    return absl::AbortedError(absl::StrCat(
        replica.address, " and the other daemons are not copies of one graph"));
  }
  // What a deposed primary wrote last may not be part of the graph.
  return role.replicates() && role.term < term_
             ? unavailable(" has not heard of the latest primary")
             : absl::OkStatus();
}

bool ReplicaSet::IsFrozen(const Replica& replica) const {
  const auto changes = [](const Replica& other) {
    return other.source != nullptr &&
           other.role.kind != DaemonRole::Kind::kReadOnly;
  };
  return replica.role.kind == DaemonRole::Kind::kReadOnly &&
         replica.role.epoch < options_.seen->value() &&
         std::ranges::any_of(replicas_, changes);
}

absl::StatusOr<Description> ReplicaSet::DescribeChecked(RemoteSource& source,
                                                        Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(Description graph, source.Describe(cancelled));
  const MutexLock lock(mutex_);
  for (const Replica& replica : replicas_) {
    if (replica.source.get() == &source && IsChecked(replica)) {
      expected_ = {replica.address, graph.schema};
    }
  }
  return graph;
}

ReplicaSet::Verdict ReplicaSet::CompareWithChecked(const Schema& schema,
                                                   Cancelled cancelled) {
  Verdict verdict = Verdict::kNobodyToAsk;
  for (const Replica& replica : replicas_) {
    MutexLock lock(mutex_);
    if (!IsChecked(replica)) continue;
    const std::shared_ptr<RemoteSource> source = replica.source;
    lock.unlock();
    const auto graph = DescribeChecked(*source, Deadline(kSoon, cancelled));
    if (!graph.ok()) continue;
    if (HaveSameTypes(graph->schema, schema)) return Verdict::kAlike;
    verdict = Verdict::kUnlike;
  }
  return verdict;
}

// A daemon that is new to us, or has been away, may serve another graph.
absl::Status ReplicaSet::CheckIsAlike(Replica& replica, RemoteSource& source,
                                      Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const Description graph, source.Describe(cancelled));
  const uint64_t disconnections = source.disconnections();
  MutexLock lock(mutex_);
  if (expected_.address.empty()) expected_ = {replica.address, graph.schema};
  const bool as_expected = HaveSameTypes(expected_.schema, graph.schema);
  lock.unlock();
  const Verdict verdict = as_expected
                              ? Verdict::kAlike
                              : CompareWithChecked(graph.schema, cancelled);
  lock.lock();
  if (verdict == Verdict::kUnlike) replica.checked_at.reset();
  // All connections may have been lost at once, after the graph had grown. A
  // replica that was right before may then have more than we last saw.
  const bool has_grown =
      replica.checked_at && Extends(graph.schema, expected_.schema);
  if (verdict == Verdict::kAlike || has_grown) {
    replica.checked_at = disconnections;
    expected_ = {replica.address, graph.schema};
    return absl::OkStatus();
  }
  return absl::AbortedError(absl::StrCat(
      expected_.address == replica.address ? "the earlier daemon at " : "",
      expected_.address, " and ", replica.address,
      " are not replicas: their types or attributes differ"));
}

}  // namespace aethergraph
