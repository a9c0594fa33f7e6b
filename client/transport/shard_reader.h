#ifndef AETHERGRAPH_CLIENT_TRANSPORT_SHARD_READER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_SHARD_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/transport/replica_set.h"

namespace aethergraph {

// Answers one query from shards, as one daemon would, in at most two round
// trips. Any shard answers all of it but the sharded rows, in whose place it
// leaves empty arrays. Then all the owners of those rows are asked at once, for
// the same epoch. It runs on the caller's thread.
class ShardReader {
 public:
  using Daemon = ReplicaSet::Daemon;
  // Tells how a daemon is to name a snapshot's epoch.
  using PointOn =
      absl::FunctionRef<absl::StatusOr<ReadPoint>(const Daemon&, Cancelled)>;

  // Without `snapshot`, it reads the newest epoch of the first shard that it
  // asks, and is NOT_FOUND if an owner no longer has that.
  ShardReader(ReplicaSet& shards, Cancelled cancelled,
              std::optional<PointOn> snapshot = std::nullopt)
      : shards_(shards), cancelled_(cancelled), snapshot_(snapshot) {}

  absl::StatusOr<Batch> Read(const Query& query);

  // Waits until a replica of each shard has the snapshot's epoch.
  absl::Status AwaitOwners();

 private:
  using Owners = ReplicaSet::Owners;
  using Calls = std::vector<std::shared_ptr<ReadCall>>;

  absl::StatusOr<Batch> Answer(SampleQuery query);
  absl::StatusOr<Batch> Answer(FeaturesQuery query);
  absl::StatusOr<Batch> Answer(const RowsQuery& query);
  absl::StatusOr<Batch> Answer(const auto& query) { return OnAnyShard(query); }
  absl::StatusOr<Batch> AnswerOverwritten(const FeaturesQuery& query);

  absl::StatusOr<Batch> OnAnyShard(const Query& query);
  // Returns the arrays that answer the query, in their order.
  absl::StatusOr<std::vector<Field>> Gather(const RowsQuery& query);
  // Sends each owner its query, if it has one.
  absl::StatusOr<Calls> Start(Owners& owners,
                              const std::vector<std::optional<Query>>& queries);
  absl::StatusOr<ReadPoint> Point(const Daemon& daemon, Cancelled stop) const;

  ReplicaSet& shards_;
  const Cancelled cancelled_;
  const std::optional<PointOn> snapshot_;
  std::optional<EpochName> epoch_;  // The epoch of the first reply.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_SHARD_READER_H_
