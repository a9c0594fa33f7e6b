#ifndef AETHERGRAPH_CLIENT_TRANSPORT_SHARDED_SNAPSHOT_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_SHARDED_SNAPSHOT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/transport/replica_set.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Makes the snapshots of a connection to shards. Thread-safe.
class ShardedSnapshots {
 public:
  using Pinned = absl::StatusOr<std::shared_ptr<Source>>;

  explicit ShardedSnapshots(std::shared_ptr<ReplicaSet> shards)
      : shards_(std::move(shards)) {}

  // Pins the newest epoch, or that of a tag, on each daemon that answers. It
  // waits until that includes every shard.
  Pinned Pin(const std::optional<std::string>& tag, Cancelled cancelled);
  // Pins it on one shard, and counts on the others to keep it for some seconds.
  Pinned PinBriefly(Cancelled cancelled);
  // Pins another connection's snapshot, under leases of its own.
  Pinned PinAgain(const SnapshotName& name, Cancelled cancelled);

 private:
  // Read-only shards never change, so their snapshot needs no lease. One
  // serves for as long as the daemon that described it stays up.
  Pinned OfReadOnlyShards(Cancelled cancelled);

  struct Kept {
    ReplicaSet::Daemon daemon;
    uint64_t disconnections = 0;
    std::shared_ptr<Source> snapshot;
  };

  const std::shared_ptr<ReplicaSet> shards_;
  Mutex mutex_;
  Kept kept_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_SHARDED_SNAPSHOT_H_
