#include "client/transport/epoch_pins.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<PinnedEpoch> EpochPins::TakeLease(RemoteSource& daemon,
                                                 std::optional<EpochName> name,
                                                 Cancelled cancelled) const {
  if (!tag_) return daemon.PinEpoch(name, cancelled);
  AG_ASSIGN_OR_RETURN(auto pinned, daemon.PinTag(*tag_, cancelled));
  AG_ASSIGN_OR_RETURN(const Description graph, pinned->Describe(cancelled));
  return PinnedEpoch{std::move(pinned), {graph.epoch}};
}

absl::Status EpochPins::PinFirst(ReplicaSet::Among among,
                                 ReplicaSet::Prefer prefer,
                                 Cancelled cancelled) {
  return daemons_->OnAny(
      among, prefer, cancelled, [&](const Daemon& daemon, Cancelled stop) {
        AG_ASSIGN_OR_RETURN(const PinnedEpoch pinned,
                            TakeLease(*daemon, std::nullopt, stop));
        name_ = pinned.name;
        Add({daemon, pinned.source});
        return absl::OkStatus();
      });
}

absl::StatusOr<std::shared_ptr<Source>> EpochPins::PinOn(const Daemon& daemon,
                                                         Cancelled cancelled) {
  if (std::shared_ptr<Source> held = Find(daemon)) return held;
  if (const MutexLock lock(mutex_); std::ranges::contains(passed_, daemon)) {
    return absl::NotFoundError(
        absl::StrCat("epoch ", name_.epoch, " has passed"));
  }
  const absl::StatusOr<PinnedEpoch> pinned =
      TakeLease(*daemon, name_, cancelled);
  // A tag travels apart from the log, so it may be yet to come, or its name may
  // stand for another epoch.
  if (tag_ && (pinned.ok() ? pinned->name.epoch != name_.epoch
                           : absl::IsInvalidArgument(pinned.status()))) {
    return absl::NotFoundError(
        absl::StrCat("it has no tag ", Quote(*tag_), " of that epoch"));
  }
  const MutexLock lock(mutex_);
  if (!tag_ && absl::IsNotFound(pinned.status())) passed_.push_back(daemon);
  AG_RETURN_IF_ERROR(pinned.status());
  // Another thread may have pinned it meanwhile.
  const auto found = std::ranges::find(pins_, daemon, &Held::daemon);
  if (found != pins_.end()) return found->pinned;
  return pins_.emplace_back(daemon, pinned->source).pinned;
}

bool EpochPins::PinMore(Cancelled cancelled) {
  bool passed = false;
  daemons_->OnEach(cancelled, [&](const Daemon& daemon, Cancelled stop) {
    absl::Status status = PinOn(daemon, stop).status();
    passed |= absl::IsNotFound(status);
    return status;
  });
  return !passed;
}

void EpochPins::Add(Held held) {
  const MutexLock lock(mutex_);
  pins_.push_back(std::move(held));
}

std::vector<EpochPins::Held> EpochPins::All() const {
  const MutexLock lock(mutex_);
  return pins_;
}

std::shared_ptr<Source> EpochPins::Find(const Daemon& daemon) const {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(pins_, daemon, &Held::daemon);
  return found == pins_.end() ? nullptr : found->pinned;
}

bool EpochPins::DropIfExpired(const Held& held, Cancelled cancelled) {
  if (!absl::IsFailedPrecondition(held.pinned->Describe(cancelled).status())) {
    return false;
  }
  const MutexLock lock(mutex_);
  std::erase(pins_, held);
  return true;
}

void EpochPins::MoveToEnd(const Held& held) {
  const MutexLock lock(mutex_);
  if (std::erase(pins_, held) > 0) pins_.push_back(held);
}

}  // namespace aethergraph
