#include "server/replication/cluster.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "google/protobuf/text_format.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

using google::protobuf::TextFormat;

constexpr std::chrono::milliseconds kPollInterval{100};

std::string TextOf(const google::protobuf::Message& record) {
  std::string text;
  std::ignore = TextFormat::PrintToString(record, &text);
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Join(Role& role) {
  const ReplicationOptions& options = role.parts().options;
  const std::string& flag = options.cluster;
  const size_t slash = std::min(flag.find('/'), flag.size());
  const std::vector<std::string> addresses =
      SplitAddresses(flag.substr(0, slash));
  const std::string name = flag.substr(std::min(slash + 1, flag.size()));
  if (addresses.empty() || name.empty() || name.contains('/')) {
    return Invalid(Quote(flag),
                   " is not ETCD_HOST:PORT/NAME, such as 127.0.0.1:2379/shop");
  }
  if (IsWildcard(role.address())) {
    return Invalid("the other members cannot connect to ", role.address(),
                   ": pass --advertise HOST:PORT");
  }
  AG_RETURN_IF_ERROR(
      Channel::Open(role.address(), {.credentials = options.peers}).status());
  AG_ASSIGN_OR_RETURN(
      Etcd etcd,
      Etcd::Open(addresses, {.timeout = absl::FromChrono(options.lease) / 3,
                             .credentials = options.etcd}));
  auto cluster = absl::WrapUnique(new Cluster(role, name, std::move(etcd)));
  cluster->thread_ =
      std::jthread(std::bind_front(&Cluster::RunUntilStopped, cluster.get()));
  return cluster;
}

Cluster::Cluster(Role& role, std::string name, Etcd etcd)
    : role_(role),
      feed_(*role.parts().options.feed),
      lease_(role.parts().options.lease),
      name_(std::move(name)),
      folder_(absl::StrCat("aethergraph/", name_, "/")),
      etcd_(std::move(etcd)) {}

void Cluster::RunUntilStopped(const std::stop_token& stop) try {
  absl::Status last;
  do {
    const MutexLock lock(mutex_);
    const absl::Status status =
        tenure_ ? KeepLeading(*tenure_) : FollowOrTakeOver();
    if (!status.ok() && status.code() != last.code()) {
      spdlog::warn("cluster: {}", status.message());
    }
    last = status;
  } while (SleepUnlessStopped(kPollInterval, stop));
  const MutexLock lock(mutex_);
  Resign("the daemon is stopping");
} catch (const std::exception& error) {
  feed_.StepDown();
  role_.parts().on_fatal(OverLimit(
      "cannot stay in the cluster, probably for lack of memory or threads: ",
      error.what()));
}

absl::StatusOr<Cluster::View> Cluster::Read() {
  AG_ASSIGN_OR_RETURN(auto values, etcd_.List(folder_));
  View view;
  view.primary_revision = values[primary_key_].revision;
  view.in_sync_revision = values[in_sync_key_].revision;
  // A later release may add fields, and members are upgraded one at a time.
  TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(64);  // By default, only the stack limits it.
  if (parser.ParseFromString(values[primary_key_].text, &view.primary) &&
      parser.ParseFromString(values[in_sync_key_].text, &view.in_sync)) {
    return view;
  }
  return Corrupt("etcd's keys under ", Quote(folder_), " are not a cluster's");
}

absl::Status Cluster::FollowOrTakeOver() {
  AG_ASSIGN_OR_RETURN(const View view, Read());
  if (view.in_sync_revision != 0) AG_RETURN_IF_ERROR(role_.Join(name_));
  if (view.primary_revision == 0) followed_ = {};
  // A member that has restarted need not wait for its own lease to expire.
  if (view.primary_revision == 0 || view.primary.member() == role_.member()) {
    AG_RETURN_IF_ERROR(CheckEligible(view));
    return TakeOver(view);
  }
  // An etcd that has lost its keys counts its revisions from the start again,
  // so a revision alone does not tell one primary from the next.
  const std::pair primary(view.primary_revision, view.primary.term());
  if (followed_ != primary) {
    followed_ = primary;
    // A primary that was forced may lack a write that this member acknowledged.
    role_.Follow(
        view.primary.address(),
        {view.primary.term(), role_.last_term() >= view.in_sync.forced_term()});
  }
  return absl::OkStatus();
}

absl::Status Cluster::CheckEligible(const View& view) const {
  const auto waiting = [](std::string_view why) {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no primary, and ", why));
  };
  if (role_.parts().health.stopped()) {
    return waiting("this member's writes have stopped");
  }
  if (view.in_sync_revision != 0) {
    if (std::ranges::contains(view.in_sync.members(), role_.member())) {
      return absl::OkStatus();
    }
    return waiting("this member may lack writes, so it waits for one in sync");
  }
  if (role_.HasJoined(name_)) {
    return waiting(
        "etcd has lost the cluster's keys: run `aethergraph promote` on the "
        "member with the highest epoch");
  }
  // If the members start together, one that has a graph founds the cluster.
  if (IsBlank(*role_.parts().store.Pin()) && Clock::now() < start_ + lease_) {
    return waiting("this empty member waits a moment for one with a graph");
  }
  return absl::OkStatus();
}

absl::Status Cluster::TakeOver(const View& view) {
  Tenure tenure = {
      .term = std::max(view.in_sync.term(), role_.standing().facts().term) + 1,
      .forced_term = view.in_sync.forced_term(),
      .renewed = Clock::now()};
  // Without etcd's keys, this member cannot know how many terms it has missed.
  constexpr uint64_t kMostMissed = 1'000'000;
  if (view.in_sync_revision == 0 && role_.HasJoined(name_)) {
    tenure.term += kMostMissed;
  }
  Members others(view.in_sync.members().begin(), view.in_sync.members().end());
  if (others.erase(role_.member()) == 0) {
    tenure.forced_term = tenure.term;
    others.clear();
  }
  // The last primary is most likely dead, so writes should not wait for it.
  others.erase(view.in_sync.primary());
  records::Primary primary;
  primary.set_member(role_.member());
  primary.set_address(role_.address());
  primary.set_term(tenure.term);
  AG_ASSIGN_OR_RETURN(tenure.lease, etcd_.GrantLease(lease_));
  AG_ASSIGN_OR_RETURN(
      const std::optional<int64_t> revision,
      etcd_.PutIf({{primary_key_, view.primary_revision},
                   {in_sync_key_, view.in_sync_revision}},
                  {{primary_key_, TextOf(primary), tenure.lease},
                   InSyncPut(others, tenure)}));
  if (!revision) return absl::OkStatus();  // Another member was quicker.
  tenure.primary_revision = tenure.in_sync_revision = *revision;
  tenure.recorded = others;
  tenure_ = tenure;
  followed_ = {};
  role_.Lead(tenure.term,
             InSync(others, Clock::duration(lease_) / 2, Clock::now()));
  return role_.Join(name_);
}

absl::Status Cluster::KeepLeading(Tenure& tenure) {
  const absl::StatusOr<bool> renewed = Renew(tenure);
  const absl::StatusOr<bool> recorded = RecordInSync(tenure);
  bool blocked = false;
  feed_.UseInSync(tenure.term, [&](const InSync& in_sync) {
    blocked = !recorded.ok() && in_sync.IsBlocked(Clock::now());
  });
  // Without etcd, a primary goes on for as long as all those in sync answer,
  // which shows that none of them has taken over.
  if (!renewed.value_or(true) || !recorded.value_or(true)) {
    Resign("its lease has ended");
  } else if (blocked) {
    Resign("it can reach neither etcd nor a member that is in sync");
  } else if (role_.parts().health.stopped()) {
    Resign("its writes have stopped");
  }
  return renewed.ok() ? recorded.status() : renewed.status();
}

absl::StatusOr<bool> Cluster::Renew(Tenure& tenure) {
  const Clock::time_point now = Clock::now();
  if (now < tenure.renewed + Clock::duration(lease_) / 4) return true;
  AG_ASSIGN_OR_RETURN(const bool alive, etcd_.RenewLease(tenure.lease));
  AG_ASSIGN_OR_RETURN(const View view, Read());
  tenure.renewed = now;
  if (!alive || view.primary_revision != tenure.primary_revision) return false;
  // An etcd that was restored from a backup still has the lease, but its set
  // may have members that now lack writes. So the set is recorded again.
  if (view.in_sync_revision != tenure.in_sync_revision) {
    tenure.in_sync_revision = view.in_sync_revision;
    tenure.recorded.reset();
  }
  return true;
}

absl::StatusOr<bool> Cluster::RecordInSync(Tenure& tenure) {
  std::optional<Members> proposed;
  feed_.UseInSync(tenure.term, [&](InSync& in_sync) {
    proposed = in_sync.Propose(Clock::now());
  });
  if (!proposed) return true;  // The role's thread has yet to start the term.
  if (proposed != tenure.recorded) {
    tenure.recorded.reset();
    AG_ASSIGN_OR_RETURN(const std::optional<int64_t> revision,
                        etcd_.PutIf({{primary_key_, tenure.primary_revision},
                                     {in_sync_key_, tenure.in_sync_revision}},
                                    {InSyncPut(*proposed, tenure)}));
    if (!revision) {
      // An earlier request that seemed to fail may have changed the set.
      AG_ASSIGN_OR_RETURN(const View view, Read());
      tenure.in_sync_revision = view.in_sync_revision;
      return view.primary_revision == tenure.primary_revision;
    }
    tenure.in_sync_revision = *revision;
    tenure.recorded = proposed;
    feed_.UseInSync(tenure.term,
                    [&](InSync& in_sync) { in_sync.Confirm(*proposed); });
    spdlog::info("cluster: {} other members are in sync", proposed->size());
  }
  role_.standing().Edit(
      [&](Standing::Facts& facts) { facts.in_sync = proposed->size() + 1; });
  return true;
}

void Cluster::Resign(std::string_view why) {
  if (!tenure_) return;
  spdlog::warn("is no longer the primary, because {}", why);
  role_.Follow("", {tenure_->term});
  etcd_.RevokeLease(tenure_->lease).IgnoreError();  // It expires anyway.
  tenure_.reset();
}

Etcd::Put Cluster::InSyncPut(const Members& others,
                             const Tenure& tenure) const {
  records::InSync in_sync;
  in_sync.add_members(role_.member());
  in_sync.mutable_members()->Add(others.begin(), others.end());
  in_sync.set_primary(role_.member());
  in_sync.set_term(tenure.term);
  in_sync.set_forced_term(tenure.forced_term);
  return {in_sync_key_, TextOf(in_sync)};
}

absl::Status Cluster::Force() {
  const MutexLock lock(mutex_);
  if (tenure_) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const View view, Read());
  if (view.primary_revision == 0 && !role_.parts().health.stopped()) {
    AG_RETURN_IF_ERROR(TakeOver(view));
  }
  if (tenure_) return absl::OkStatus();
  return absl::FailedPreconditionError(
      role_.parts().health.stopped()
          ? "this daemon's writes have stopped: restart it first"
          : "the cluster has a primary: stop that one, and a member that is in "
            "sync takes over by itself");
}

}  // namespace aethergraph
