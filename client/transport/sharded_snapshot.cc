#include "client/transport/sharded_snapshot.h"

#include <algorithm>
#include <vector>

#include "client/transport/deadline.h"
#include "client/transport/epoch_pins.h"
#include "client/transport/shard_reader.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

using Among = ReplicaSet::Among;
using Daemon = ReplicaSet::Daemon;
using Prefer = ReplicaSet::Prefer;

class ShardedSnapshot final : public PinnedSource {
 public:
  // Whether a daemon that has no pin gets one before it is read, or is only
  // told the epoch.
  enum class Leases : uint8_t { kOnEach, kOptional };

  ShardedSnapshot(std::shared_ptr<ReplicaSet> shards,
                  std::optional<std::string> tag, Leases leases,
                  EpochName name = {})
      : pins_(std::move(shards), std::move(tag), name), leases_(leases) {}

  // The next four are for making it, before any other thread has it.
  EpochPins& pins() { return pins_; }
  void SetDescription(Description graph) { graph_ = std::move(graph); }

  // Fails with NOT_FOUND if no replica of some shard has the epoch.
  absl::Status PinOnEveryShard(Cancelled cancelled) {
    return shards().OnOwners(cancelled, [&](ReplicaSet::Owners& owners) {
      for (uint32_t shard = 0; shard < owners.count(); ++shard) {
        AG_ASSIGN_OR_RETURN(const auto* const owner, owners.Take(shard));
        AG_RETURN_IF_ERROR(owners.Blame(
            shard, pins_.PinOn(owner->daemon, owner->stop).status()));
      }
      return absl::OkStatus();
    });
  }

  // A feature cache follows one daemon's history, so all snapshots of these
  // shards ask the same one.
  absl::Status FetchDescription(Cancelled cancelled) {
    return shards().OnAny(Among::kShards, Prefer::kListedFirst, cancelled,
                          [&](const Daemon& daemon, Cancelled stop) {
                            AG_ASSIGN_OR_RETURN(const auto pinned,
                                                pins_.PinOn(daemon, stop));
                            AG_ASSIGN_OR_RETURN(graph_, pinned->Describe(stop));
                            return absl::OkStatus();
                          });
  }

  // Reports a lost epoch with the code of a lease that has expired.
  absl::Status ExplainLoss(const absl::Status& status) const {
    if (!absl::IsNotFound(status)) return status;
    return absl::FailedPreconditionError(absl::StrCat(
        "a shard no longer has the snapshot of epoch ", pins_.name().epoch,
        ", because it was restarted or its lease has expired: ",
        status.message()));
  }

  absl::StatusOr<Description> Describe(Cancelled) override { return graph_; }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    Batch batch;
    AG_RETURN_IF_ERROR(WithReader(cancelled, [&](ShardReader& reader) {
      AG_ASSIGN_OR_RETURN(batch, reader.Read(query));
      return absl::OkStatus();
    }));
    batch.epoch = graph_.epoch;
    return batch;
  }

  absl::StatusOr<bool> AwaitOwners(Cancelled cancelled) override {
    if (!shards().has_copies()) return true;
    // RDMA might read another replica than the one that was asked.
    if (shards().has_spare_shards()) return false;
    AG_RETURN_IF_ERROR(WithReader(
        cancelled, [](ShardReader& reader) { return reader.AwaitOwners(); }));
    return true;
  }

  absl::StatusOr<uint64_t> BackUpTo(const std::filesystem::path& target,
                                    Cancelled cancelled) override {
    AG_RETURN_IF_ERROR(shards().OnAny(
        Among::kWhole, Prefer::kPrimary, cancelled,
        [&](const Daemon& daemon, Cancelled stop) {
          AG_ASSIGN_OR_RETURN(const auto pinned, pins_.PinOn(daemon, stop));
          return pinned->BackUpTo(target, stop).status();
        }));
    return graph_.epoch;
  }

  std::optional<SnapshotName> name_on_shards() const override {
    SnapshotName name = {pins_.name().epoch, pins_.name().run, pins_.tag()};
    for (const EpochPins::Held& held : pins_.All()) {
      name.leases.push_back(held.pinned->lease().value_or(LeaseName()));
    }
    return name;
  }

  bool sharded() const override { return true; }
  bool waits() const override { return true; }

 private:
  ReplicaSet& shards() const { return pins_.daemons(); }

  absl::StatusOr<ReadPoint> PointOn(const Daemon& daemon, Cancelled stop) {
    if (leases_ == Leases::kOptional && pins_.Find(daemon) == nullptr) {
      return ReadPoint{.epoch = pins_.name()};
    }
    AG_ASSIGN_OR_RETURN(const auto pinned, pins_.PinOn(daemon, stop));
    return ReadPoint{pinned->lease().value_or(LeaseName()).id};
  }

  // Reads, and does so again if a lease had expired, or if a daemon that holds
  // the epoch is away and may come back.
  absl::Status WithReader(Cancelled cancelled,
                          absl::FunctionRef<absl::Status(ShardReader&)> read) {
    const auto point_on = [&](const Daemon& daemon, Cancelled stop) {
      return PointOn(daemon, stop);
    };
    const auto is_away = [&](const EpochPins::Held& held) {
      return shards().IsShardThatFailedLately(held.daemon);
    };
    const absl::Time give_up = absl::Now() + shards().timeout();
    while (true) {
      const std::vector<EpochPins::Held> used = pins_.All();
      ShardReader reader(shards(), cancelled, ShardReader::PointOn(point_on));
      const absl::Status status = read(reader);
      if (absl::IsNotFound(status) && leases_ == Leases::kOnEach &&
          std::ranges::any_of(used, is_away) && absl::Now() < give_up) {
        AG_RETURN_IF_ERROR(Pause(cancelled));
        continue;
      }
      // A query may be refused with the same code as an expired lease.
      if (!absl::IsFailedPrecondition(status)) return ExplainLoss(status);
      bool expired = false;
      for (const EpochPins::Held& held : used) {
        expired |=
            pins_.DropIfExpired(held, Deadline(absl::Seconds(2), cancelled));
      }
      if (!expired) return ExplainLoss(status);
    }
  }

  EpochPins pins_;
  const Leases leases_;
  Description graph_;
};

using Leases = ShardedSnapshot::Leases;

}  // namespace

ShardedSnapshots::Pinned ShardedSnapshots::Pin(
    const std::optional<std::string>& tag, Cancelled cancelled) {
  const bool follow = shards_->has_copies();
  if (!follow && !tag) return OfReadOnlyShards(cancelled);
  // A shard may have passed the epoch, as one does that lags and is then filled
  // anew. It may also be yet to hear of a tag, but that takes only moments.
  constexpr int kLeastTries = 3;
  const absl::Duration patience =
      tag ? absl::Seconds(follow ? 5 : 0) : absl::InfiniteDuration();
  const absl::Time give_up =
      absl::Now() + std::min(shards_->timeout(), patience);
  for (int tries = 1;; ++tries) {
    auto snapshot =
        std::make_shared<ShardedSnapshot>(shards_, tag, Leases::kOnEach);
    // The primary is ahead of its shards, which wait for its epoch. It is also
    // the first to know what a tag stands for.
    AG_RETURN_IF_ERROR(snapshot->pins().PinFirst(
        follow ? Among::kAll : Among::kShards, Prefer::kPrimary, cancelled));
    // Spare replicas get a pin too. A tag can be pinned there at any time.
    if (!tag) snapshot->pins().PinMore(cancelled);
    const absl::Status status = snapshot->PinOnEveryShard(cancelled);
    if (absl::IsNotFound(status) &&
        (tries < kLeastTries || absl::Now() < give_up)) {
      AG_RETURN_IF_ERROR(Pause(cancelled));
      continue;
    }
    if (absl::IsNotFound(status) && !tag) {
      return absl::UnavailableError(
          absl::StrCat("the shards are too far apart to hold one epoch: ",
                       status.message()));
    }
    AG_RETURN_IF_ERROR(status);
    AG_RETURN_IF_ERROR(snapshot->FetchDescription(cancelled));
    return snapshot;
  }
}

ShardedSnapshots::Pinned ShardedSnapshots::PinBriefly(Cancelled cancelled) {
  if (!shards_->has_copies()) return OfReadOnlyShards(cancelled);
  auto snapshot = std::make_shared<ShardedSnapshot>(shards_, std::nullopt,
                                                    Leases::kOptional);
  AG_RETURN_IF_ERROR(snapshot->pins().PinFirst(
      Among::kShards, Prefer::kListedFirst, cancelled));
  AG_RETURN_IF_ERROR(
      snapshot->ExplainLoss(snapshot->FetchDescription(cancelled)));
  return snapshot;
}

ShardedSnapshots::Pinned ShardedSnapshots::PinAgain(const SnapshotName& name,
                                                    Cancelled cancelled) {
  if (!shards_->has_copies() && !name.tag) {
    AG_ASSIGN_OR_RETURN(auto snapshot, OfReadOnlyShards(cancelled));
    const SnapshotName now =
        snapshot->name_on_shards().value_or(SnapshotName());
    if (now.epoch == name.epoch && now.run == name.run) return snapshot;
    return absl::FailedPreconditionError(
        "the shards now serve other files than the snapshot's");
  }
  auto snapshot = std::make_shared<ShardedSnapshot>(
      shards_, name.tag, Leases::kOnEach, EpochName{name.epoch, name.run});
  shards_->OnEach(cancelled, [&](const Daemon& daemon, Cancelled stop) {
    const auto lease = std::ranges::find(
        name.leases, shards_->AddressOf(daemon), &LeaseName::address);
    if (lease == name.leases.end()) return absl::OkStatus();
    AG_ASSIGN_OR_RETURN(auto pinned, daemon->PinAgain(lease->id, stop));
    snapshot->pins().Add({daemon, std::move(pinned)});
    return absl::OkStatus();
  });
  AG_RETURN_IF_ERROR(
      snapshot->ExplainLoss(snapshot->PinOnEveryShard(cancelled)));
  AG_RETURN_IF_ERROR(snapshot->FetchDescription(cancelled));
  return snapshot;
}

ShardedSnapshots::Pinned ShardedSnapshots::OfReadOnlyShards(
    Cancelled cancelled) {
  std::shared_ptr<Source> found;
  AG_RETURN_IF_ERROR(shards_->OnAny(
      Among::kShards, Prefer::kListedFirst, cancelled,
      [&](const Daemon& daemon, Cancelled stop) {
        const uint64_t disconnections = daemon->disconnections();
        MutexLock lock(mutex_);
        found = kept_.snapshot;
        if (kept_.daemon == daemon && kept_.disconnections == disconnections) {
          return absl::OkStatus();
        }
        lock.unlock();
        const DaemonRole role = shards_->RoleOf(daemon);
        const auto snapshot = std::make_shared<ShardedSnapshot>(
            shards_, std::nullopt, Leases::kOptional,
            EpochName{role.epoch, role.run});
        AG_ASSIGN_OR_RETURN(Description graph, daemon->Describe(stop));
        snapshot->SetDescription(std::move(graph));
        found = snapshot;
        lock.lock();
        kept_ = {daemon, disconnections, snapshot};
        return absl::OkStatus();
      }));
  return found;
}

}  // namespace aethergraph
