#include "client/transport/replicated_snapshot.h"

#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "client/transport/deadline.h"
#include "client/transport/epoch_pins.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

using Held = EpochPins::Held;

class ReplicatedSnapshot final : public PinnedSource {
 public:
  ReplicatedSnapshot(std::shared_ptr<ReplicaSet> copies,
                     std::optional<std::string> tag)
      : pins_(std::move(copies), std::move(tag)) {}

  // Returns false if a daemon had passed the epoch already. A tag needs no
  // spare pins, since it can be pinned again at any time.
  absl::StatusOr<bool> PinFirst(Cancelled cancelled) {
    AG_RETURN_IF_ERROR(pins_.PinFirst(ReplicaSet::Among::kWhole,
                                      ReplicaSet::Prefer::kIdlest, cancelled));
    return pins_.tag() || pins_.PinMore(cancelled);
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
  // Shards that have appeared since the connection was made are passed over.
  std::vector<Held> Pins() const {
    std::vector<Held> pins = pins_.All();
    std::erase_if(pins, [&](const Held& held) {
      return !pins_.daemons().RoleOf(held.daemon).shard.whole();
    });
    return pins;
  }

  template <class T>
  absl::StatusOr<T> OnAnyPin(Cancelled cancelled, const auto& read) {
    const absl::Time give_up = absl::Now() + pins_.daemons().timeout();
    absl::Status lost =
        absl::FailedPreconditionError("its leases have expired");
    while (true) {
      for (const Held& held : Pins()) {
        const WhileAlive alive(*held.daemon, cancelled);
        absl::StatusOr<T> result = read(*held.pinned, alive);
        lost = alive.Explain(result.status());
        // A query may be refused with the same code as a lease that has
        // expired.
        if (absl::IsFailedPrecondition(lost) &&
            pins_.DropIfExpired(held, cancelled)) {
          continue;
        }
        if (!IsDown(lost)) return result;
        // A daemon that is only cut off may still have the pin when it is back.
        pins_.MoveToEnd(held);
      }
      const size_t count = Pins().size();
      pins_.PinMore(cancelled);
      if (Pins().empty() || (Pins().size() == count && absl::Now() > give_up)) {
        return At(absl::StrCat("no daemon has the snapshot of epoch ",
                               pins_.name().epoch),
                  lost);
      }
      AG_RETURN_IF_ERROR(Pause(cancelled));
    }
  }

  EpochPins pins_;  // The first one is read.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Source>> PinOnCopies(
    const std::shared_ptr<ReplicaSet>& copies,
    const std::optional<std::string>& tag, Cancelled cancelled) {
  // After one miss, the daemons keep their latest epochs for a while.
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    auto snapshot = std::make_shared<ReplicatedSnapshot>(copies, tag);
    AG_ASSIGN_OR_RETURN(const bool complete, snapshot->PinFirst(cancelled));
    if (complete || tries == kTries) return snapshot;
  }
}

}  // namespace aethergraph
