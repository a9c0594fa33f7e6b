#ifndef AETHERGRAPH_CLIENT_TRANSPORT_EPOCH_PINS_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_EPOCH_PINS_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/transport/replica_set.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// The leases by which several daemons hold one epoch, or that of a tag.
// Thread-safe, once the epoch has been named.
class EpochPins {
 public:
  using Daemon = ReplicaSet::Daemon;

  struct Held {
    bool operator==(const Held&) const = default;

    Daemon daemon;
    std::shared_ptr<Source> pinned;
  };

  // Without `name`, call PinFirst first.
  EpochPins(std::shared_ptr<ReplicaSet> daemons, std::optional<std::string> tag,
            EpochName name = {})
      : daemons_(std::move(daemons)), tag_(std::move(tag)), name_(name) {}

  ReplicaSet& daemons() const { return *daemons_; }
  const std::optional<std::string>& tag() const { return tag_; }
  EpochName name() const { return name_; }

  // Pins the newest epoch, or the tag's, on one daemon, and so names the epoch.
  absl::Status PinFirst(ReplicaSet::Among among, ReplicaSet::Prefer prefer,
                        Cancelled cancelled);
  // Returns the daemon's pin, which it makes if need be. NOT_FOUND if the
  // daemon does not have the epoch.
  absl::StatusOr<std::shared_ptr<Source>> PinOn(const Daemon& daemon,
                                                Cancelled cancelled);
  // Pins the epoch on the daemons that do not hold it. Returns false if one of
  // them has passed it.
  bool PinMore(Cancelled cancelled);
  void Add(Held held);

  std::vector<Held> All() const;
  // Returns null if the daemon has no pin.
  std::shared_ptr<Source> Find(const Daemon& daemon) const;

  // Asks the daemon, and returns whether the lease was gone.
  bool DropIfExpired(const Held& held, Cancelled cancelled);
  void MoveToEnd(const Held& held);

 private:
  absl::StatusOr<PinnedEpoch> TakeLease(RemoteSource& daemon,
                                        std::optional<EpochName> name,
                                        Cancelled cancelled) const;

  const std::shared_ptr<ReplicaSet> daemons_;
  const std::optional<std::string> tag_;
  EpochName name_;
  mutable Mutex mutex_;
  std::vector<Held> pins_ ABSL_GUARDED_BY(mutex_);
  // The daemons that have passed the epoch, and so need not be asked again.
  std::vector<Daemon> passed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_EPOCH_PINS_H_
