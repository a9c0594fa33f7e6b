#include "client/transport/mirrored_snapshot.h"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

using Daemon = ReplicaSet::Daemon;

class MirroredSnapshot final : public PinnedSource {
 public:
  MirroredSnapshot(std::shared_ptr<ReplicaSet> copies,
                   std::optional<std::string> tag)
      : copies_(std::move(copies)), tag_(std::move(tag)) {}

  // Returns false if a daemon had passed the epoch already. A tag needs no
  // spare pins, since it can be pinned again at any time.
  absl::StatusOr<bool> PinFirst(Cancelled cancelled) {
    AG_RETURN_IF_ERROR(copies_->OnAny(
        ReplicaSet::Prefer::kIdlest, cancelled,
        [&](const Daemon& daemon, Cancelled stop) {
          AG_ASSIGN_OR_RETURN(const PinnedEpoch pinned,
                              PinOn(*daemon, std::nullopt, stop));
          name_ = pinned.name;
          const MutexLock lock(mutex_);
          pins_.push_back({daemon, pinned.source});
          return absl::OkStatus();
        }));
    return tag_ || PinMore(cancelled);
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return OnAnyPin<Description>(cancelled, [](Source& pinned, Cancelled stop) {
      return pinned.Describe(stop);
    });
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return OnAnyPin<Batch>(cancelled, [&](Source& pinned, Cancelled stop) {
      return pinned.Read(query, stop);
    });
  }
  absl::StatusOr<uint64_t> BackUpTo(const std::filesystem::path& target,
                                    Cancelled cancelled) override {
    return OnAnyPin<uint64_t>(cancelled, [&](Source& pinned, Cancelled stop) {
      return pinned.BackUpTo(target, stop);
    });
  }

  std::optional<LeaseName> lease() const override {
    const std::vector<Held> pins = Pins();
    return pins.empty() ? std::nullopt : pins.front().pinned->lease();
  }

 private:
  struct Held {
    bool operator==(const Held&) const = default;

    Daemon daemon;
    std::shared_ptr<Source> pinned;
  };

  std::vector<Held> Pins() const {
    const MutexLock lock(mutex_);
    return pins_;
  }

  absl::StatusOr<PinnedEpoch> PinOn(RemoteSource& daemon,
                                    std::optional<EpochName> name,
                                    Cancelled cancelled) const {
    if (!tag_) return daemon.PinEpoch(name, cancelled);
    AG_ASSIGN_OR_RETURN(auto pinned, daemon.PinTag(*tag_, cancelled));
    AG_ASSIGN_OR_RETURN(const Description graph, pinned->Describe(cancelled));
    return PinnedEpoch{std::move(pinned), {graph.epoch}};
  }

  // Pins the epoch on the daemons that do not hold it. Returns false if one of
  // them has passed it.
  bool PinMore(Cancelled cancelled) {
    bool passed = false;
    copies_->OnEach(cancelled, [&](const Daemon& daemon, Cancelled stop) {
      if (std::ranges::contains(Pins(), daemon, &Held::daemon)) {
        return absl::OkStatus();
      }
      const absl::StatusOr<PinnedEpoch> pinned = PinOn(*daemon, name_, stop);
      passed |= absl::IsNotFound(pinned.status());
      AG_RETURN_IF_ERROR(pinned.status());
      // A tag's name may have been given to another epoch.
      if (pinned->name.epoch != name_.epoch) return absl::OkStatus();
      const MutexLock lock(mutex_);
      pins_.push_back({daemon, pinned->source});
      return absl::OkStatus();
    });
    return !passed;
  }

  template <class T>
  absl::StatusOr<T> OnAnyPin(Cancelled cancelled, const auto& read) {
    const absl::Time give_up = absl::Now() + copies_->timeout();
    absl::Status lost =
        absl::FailedPreconditionError("its leases have expired");
    while (true) {
      for (const Held& held : Pins()) {
        absl::StatusOr<T> result;
        lost = WhileAlive(*held.daemon, cancelled, [&](Cancelled stop) {
          return (result = read(*held.pinned, stop)).status();
        });
        // A query may be refused with the same code as a lease that has
        // expired.
        const bool expired = absl::IsFailedPrecondition(lost) &&
                             absl::IsFailedPrecondition(
                                 held.pinned->Describe(cancelled).status());
        if (!expired && !IsDown(lost)) return result;
        // A daemon that is only cut off may still have the pin when it is back.
        const MutexLock lock(mutex_);
        if (std::erase(pins_, held) > 0 && !expired) pins_.push_back(held);
      }
      const size_t count = Pins().size();
      PinMore(cancelled);
      if (Pins().empty() || (Pins().size() == count && absl::Now() > give_up)) {
        return At(
            absl::StrCat("no daemon has the snapshot of epoch ", name_.epoch),
            lost);
      }
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      std::this_thread::sleep_for(kCancelPollInterval);
    }
  }

  const std::shared_ptr<ReplicaSet> copies_;
  const std::optional<std::string> tag_;
  EpochName name_;  // PinFirst sets it.
  mutable Mutex mutex_;
  std::vector<Held> pins_ ABSL_GUARDED_BY(mutex_);  // The first one is read.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Source>> PinOnCopies(
    const std::shared_ptr<ReplicaSet>& copies,
    const std::optional<std::string>& tag, Cancelled cancelled) {
  // After one miss, the daemons keep their latest epochs for a while.
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    auto snapshot = std::make_shared<MirroredSnapshot>(copies, tag);
    AG_ASSIGN_OR_RETURN(const bool complete, snapshot->PinFirst(cancelled));
    if (complete || tries == kTries) return snapshot;
  }
}

}  // namespace aethergraph
