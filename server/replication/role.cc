#include "server/replication/role.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_split.h"
#include "engine/base/random.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "proto/wire.h"
#include "server/replication/role_file.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

constexpr std::chrono::milliseconds kReportInterval{200};
// How long a read waits for the epoch that its client has seen elsewhere.
constexpr std::chrono::milliseconds kCatchUpTime{250};
constexpr std::chrono::seconds kMatchingTime{1};

}  // namespace

std::vector<std::string> SplitAddresses(std::string_view list) {
  return absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty());
}

bool IsWildcard(std::string_view address) {
  return address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
}

absl::StatusOr<std::unique_ptr<Role>> Role::Open(Parts parts) {
  auto role = absl::WrapUnique(new Role(std::move(parts)));
  AG_RETURN_IF_ERROR(role->Load());
  return role;
}

Role::Role(Parts parts)
    : parts_(std::move(parts)),
      feed_(parts_.options.feed.get()),
      shard_(parts_.store.Pin()->schema().shard),
      standing_(parts_.store, feed_, parts_.health, parts_.registry,
                parts_.options.max_lag) {}

Role::~Role() {
  Stop();
  reporter_ = {};
  if (feed_ != nullptr) feed_->recent().Clear();
}

absl::Status Role::Load() {
  const ReplicationOptions& options = parts_.options;
  if (feed_ == nullptr && options.may_follow()) {
    return Invalid(
        "--follow and --cluster write the graph, so they need a data "
        "directory, without --read-only");
  }
  if (feed_ != nullptr &&
      (options.may_follow() || KeptLogs(parts_.path).enabled())) {
    AG_RETURN_IF_ERROR(Enroll());
  }
  const MutexLock lock(mutex_);
  is_primary_ =
      options.cluster.empty() && record_.fenced_by().empty() &&
      (options.follow.empty() || options.follow == record_.promoted_from());
  if (feed_ != nullptr && is_primary_) {
    feed_->Lead(record_.term(), std::nullopt);
  }
  if (!is_primary_) SetPrimary("");
  standing_.Edit([&](Standing::Facts& facts)
                     ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                       facts.leading = is_primary_;
                       facts.term = record_.term();
                       facts.suspect = record_.suspect() && !is_primary_;
                     });
  standing_.Report();
  return absl::OkStatus();
}

absl::Status Role::Enroll() {
  if (member_ != 0) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const auto writer, parts_.store.writer());
  AG_RETURN_IF_ERROR(writer->KeepLog(/*identity=*/0));
  const MutexLock lock(mutex_);
  if (member_ != 0) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(record_, ReadRoleFile(parts_.path));
  if (record_.random() == 0) {
    record_.set_random(Unpredictable());
    AG_RETURN_IF_ERROR(Save());
  }
  AG_ASSIGN_OR_RETURN(member_, MemberId(parts_.path, record_));
  return absl::OkStatus();
}

absl::Status Role::Save() { return WriteRoleFile(parts_.path, record_); }

absl::Status Role::Start(const std::string& address) {
  const ReplicationOptions& options = parts_.options;
  if (feed_ != nullptr) {
    if (!shard_.whole()) feed_->recent().KeepEach(parts_.store);
    reporter_ = std::jthread([this](const std::stop_token& stop) {
      while (SleepUnlessStopped(kReportInterval, stop)) {
        if (member_ == 0) continue;  // Nothing changes without copies.
        try {
          if (!shard_.whole()) feed_->recent().KeepEach(parts_.store);
          feed_->recent().Expire();
          standing_.Report();
        } catch (const std::bad_alloc&) {
          continue;
        }
      }
    });
  }
  const MutexLock lock(mutex_);
  address_ = !options.advertise.empty() ? options.advertise
             : IsWildcard(address) && !record_.reached_at().empty()
                 ? record_.reached_at()
                 : address;
  if (worker_.joinable()) return absl::OkStatus();  // It was fenced already.
  if (is_primary_) {
    AG_ASSIGN_OR_RETURN(streams_, parts_.start_streams());
    if (record_.unfenced().empty()) return absl::OkStatus();
    worker_ = std::jthread(
        [this, term = record_.term()](const std::stop_token& stop) {
          FenceUntilDone(term, stop);
        });
    return absl::OkStatus();
  }
  if (!options.cluster.empty()) return absl::OkStatus();
  std::vector<std::string> addresses =
      SplitAddresses(absl::StrCat(record_.fenced_by(), ",", options.follow));
  for (const std::string& primary : addresses) {
    AG_RETURN_IF_ERROR(
        At("--follow",
           Channel::Open(primary, {.credentials = options.peers}).status()));
  }
  if (!record_.promoted_from().empty()) {
    record_.clear_promoted_from();
    record_.clear_unfenced();
    AG_RETURN_IF_ERROR(Save());
  }
  FollowLocked(std::move(addresses), {});
  return absl::OkStatus();
}

absl::Status Role::AwaitFirstContact() {
  const bool in_cluster = !parts_.options.cluster.empty();
  const auto is_over = [&](const Standing::Facts& facts) {
    return facts.leading || facts.current_at || !facts.parted.ok() ||
           (facts.rounds > 0 && !in_cluster);
  };
  // An empty directory is filled first, however long that takes.
  while (!standing_.Await(is_over, 3 * parts_.options.lease) &&
         standing_.facts().linked && IsBlank(*parts_.store.Pin())) {
  }
  standing_.Report();
  const Standing::Facts facts = standing_.facts();
  // A fenced daemon stays up, so that it can be promoted again.
  if (parts_.options.may_follow()) AG_RETURN_IF_ERROR(facts.parted);
  const bool is_refused = absl::IsUnauthenticated(facts.error) ||
                          absl::IsPermissionDenied(facts.error) ||
                          absl::IsInvalidArgument(facts.error);
  return is_refused ? facts.error : absl::OkStatus();
}

void Role::Stop() {
  MutexLock lock(mutex_);
  stopped_ = true;
  std::jthread worker = std::move(worker_);
  lock.unlock();
  worker = {};
  streams_.reset();
}

v1::Role Role::Describe() const {
  const PinnedSnapshot snapshot = parts_.store.Pin();
  v1::Role role;
  const Lineage lineage = parts_.store.LineageOf(*snapshot);
  role.set_identity(lineage.identity);
  role.set_epoch(lineage.epoch);
  role.set_fingerprint(lineage.runs.begin()->second);
  role.set_run(lineage.runs.rbegin()->second);
  if (!shard_.whole()) *role.mutable_shard() = wire::Encode(shard_);
  const MutexLock lock(mutex_);
  // A member whose writes have stopped is about to resign.
  const bool resigning =
      parts_.health.stopped() && !parts_.options.cluster.empty();
  role.set_kind(!parts_.store.live()        ? v1::Role::KIND_READ_ONLY
                : member_ == 0              ? v1::Role::KIND_ALONE
                : is_primary_ && !resigning ? v1::Role::KIND_PRIMARY
                                            : v1::Role::KIND_FOLLOWER);
  role.set_term(standing_.facts().term);
  role.set_primary(primary_);
  return role;
}

absl::Status Role::CheckReadable(uint64_t seen) {
  // A daemon without copies may have been restarted on another graph.
  if (member_ == 0) return absl::OkStatus();
  if (!standing_.CheckReadable().ok()) {
    // After a planned change, the old primary soon finds that it has not
    // parted.
    standing_.Await(
        [](const Standing::Facts& facts) {
          return !facts.suspect || !facts.parted.ok();
        },
        kMatchingTime);
    AG_RETURN_IF_ERROR(standing_.CheckReadable());
  }
  if (feed_->recent().Await(parts_.store, seen, kCatchUpTime)) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(
      absl::StrCat("this daemon is at epoch ", parts_.store.Pin()->epoch(),
                   ", but the connection has already seen epoch ", seen,
                   "; if that was lost with a primary, connect anew"));
}

absl::Status Role::CheckHasCopies() const {
  if (member_ != 0 || !shard_.whole()) return absl::OkStatus();
  return absl::FailedPreconditionError("this daemon has no copies");
}

absl::StatusOr<PinnedSnapshot> Role::PinEpoch(uint64_t epoch, uint64_t run) {
  AG_RETURN_IF_ERROR(CheckHasCopies());
  if (feed_ == nullptr) {
    PinnedSnapshot only = parts_.store.Pin();
    if (only->epoch() == epoch && RunOf(*only) == run) return only;
    return absl::FailedPreconditionError(absl::StrCat(
        shard_.Label(), " is read-only at epoch ", only->epoch(),
        only->epoch() == epoch ? std::string(" of another graph")
                               : absl::StrCat(", not at epoch ", epoch),
        ": start all the shards on the same files"));
  }
  AG_RETURN_IF_ERROR(CheckReadable(/*seen=*/0));
  AG_ASSIGN_OR_RETURN(PinnedSnapshot snapshot,
                      feed_->recent().Pin(parts_.store, epoch));
  if (RunOf(*snapshot) == run) return snapshot;
  return absl::NotFoundError("that epoch was lost with its primary");
}

uint64_t Role::RunOf(const Snapshot& snapshot) const {
  return parts_.store.LineageOf(snapshot).runs.rbegin()->second;
}

absl::StatusOr<Feed::Subscription> Role::Subscribe(
    const v1::FollowRequest& greeting, std::function<void()> cancel) {
  if (!shard_.whole()) {
    // This code makes a follower give up, and not look for a primary.
    return Invalid(shard_.CheckWhole("be followed").message());
  }
  if (feed_ == nullptr) {
    return Invalid("the daemon is read-only, so it has no log to follow");
  }
  if (member_ != 0 && greeting.member() == member_) {
    return absl::FailedPreconditionError("a daemon cannot follow itself");
  }
  if (feed_->NeedsSharing()) {
    AG_RETURN_IF_ERROR(Enroll());
    AG_ASSIGN_OR_RETURN(const auto writer, parts_.store.writer());
    AG_RETURN_IF_ERROR(writer->KeepLog(NewIdentity()));
    AG_RETURN_IF_ERROR(writer->Share());
  }
  return feed_->Subscribe(greeting.term() != 0 ? greeting.member() : 0,
                          greeting.term(), std::move(cancel));
}

void Role::Lead(uint64_t term, InSync in_sync) {
  const MutexLock lock(mutex_);
  LeadLocked(term, std::move(in_sync));
}

void Role::Follow(const std::string& address, Membership membership) {
  const MutexLock lock(mutex_);
  if (!address.empty() && !membership.may_take_back) {
    MarkSuspect().IgnoreError();
  }
  FollowLocked(SplitAddresses(address), membership);
  feed_->StepDown();
}

absl::Status Role::Join(const std::string& name) {
  const MutexLock lock(mutex_);
  if (record_.cluster() == name) return absl::OkStatus();
  records::RoleFile joined;
  joined.set_random(record_.random());
  joined.set_term(record_.term());
  joined.set_suspect(record_.suspect());
  joined.set_cluster(name);
  AG_RETURN_IF_ERROR(WriteRoleFile(parts_.path, joined));
  record_ = joined;
  return absl::OkStatus();
}

bool Role::HasJoined(const std::string& name) const {
  const MutexLock lock(mutex_);
  return record_.cluster() == name;
}

uint64_t Role::last_term() const {
  const MutexLock lock(mutex_);
  return record_.term();
}

void Role::MarkTrusted(uint64_t term) {
  if (record_.term() == term && !record_.suspect()) return;
  record_.set_term(term);
  record_.set_suspect(false);
  // With the older record on disk, a daemon is only more careful after a
  // restart.
  Save().IgnoreError();
}

absl::Status Role::MarkSuspect() {
  standing_.Edit([](Standing::Facts& facts) { facts.suspect = true; });
  if (record_.suspect()) return absl::OkStatus();
  record_.set_suspect(true);
  return Save();
}

std::string Role::address() const {
  const MutexLock lock(mutex_);
  return address_;
}

void Role::Become(Work work) {
  if (stopped_) return;
  worker_.request_stop();
  auto previous = std::make_shared<std::jthread>(std::move(worker_));
  worker_ = std::jthread(
      [this, previous, work = std::move(work)](const std::stop_token& stop) {
        *previous = {};
        try {
          streams_.reset();
          work(stop);
        } catch (const std::exception& error) {
          parts_.on_fatal(OverLimit(
              "replication failed, probably for lack of memory or threads: ",
              error.what()));
        }
      });
}

void Role::LeadLocked(uint64_t term, std::optional<InSync> in_sync) {
  is_primary_ = true;
  primary_.clear();
  feed_->Refuse(
      absl::UnavailableError("this daemon is taking over as primary"));
  standing_.Edit([&](Standing::Facts& facts) { facts.term = term; });
  Become(
      [this, term, in_sync = std::move(in_sync)](const std::stop_token& stop) {
        const absl::Status status = TakeOver(term, in_sync, stop);
        if (stop.stop_requested()) return;
        if (status.ok()) return FenceUntilDone(term, stop);
        parts_.on_fatal(At("cannot take over as the primary", status));
      });
}

absl::Status Role::TakeOver(uint64_t term, std::optional<InSync> in_sync,
                            const std::stop_token& stop) {
  AG_ASSIGN_OR_RETURN(const auto writer, parts_.store.writer());
  AG_RETURN_IF_ERROR(writer->KeepLog(NewIdentity()));
  MutexLock lock(mutex_);
  if (stop.stop_requested()) return absl::OkStatus();
  MarkTrusted(term);
  feed_->Lead(term, std::move(in_sync));
  lock.unlock();
  AG_RETURN_IF_ERROR(writer->Share());
  // The last primary may have acknowledged this frame, so it must be kept.
  AG_RETURN_IF_ERROR(writer->CommitDoubtful());
  lock.lock();
  if (stop.stop_requested()) return absl::OkStatus();
  feed_->Refuse(absl::OkStatus());
  standing_.Edit([&](Standing::Facts& facts) {
    facts = {.leading = true, .term = term, .in_sync = facts.in_sync};
  });
  lock.unlock();
  spdlog::info("is now the primary, in term {} and at epoch {}", term,
               parts_.store.Pin()->epoch());
  AG_ASSIGN_OR_RETURN(streams_, parts_.start_streams());
  return absl::OkStatus();
}

void Role::SetPrimary(const std::string& address) {
  primary_ = address;
  feed_->Refuse(absl::FailedPreconditionError(
      absl::StrCat("this daemon is a read-only follower: write to its primary",
                   address.empty() ? "" : ", ", address)));
}

void Role::FollowLocked(std::vector<std::string> addresses,
                        Membership membership) {
  is_primary_ = false;
  standing_.Edit([&](Standing::Facts& facts) {
    if (facts.leading) facts.current_at = Standing::Clock::now();
    facts.leading = false;
    facts.in_sync = 0;
    facts.term = std::max(facts.term, membership.term);
  });
  SetPrimary(addresses.empty() ? "" : addresses[0]);
  Become([this, addresses = std::move(addresses),
          membership](const std::stop_token& stop) {
    if (!addresses.empty()) FollowUntilStopped(addresses, membership, stop);
  });
}

}  // namespace aethergraph
