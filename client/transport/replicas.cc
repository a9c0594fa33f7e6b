#include "client/transport/replicas.h"

#include <functional>
#include <optional>
#include <utility>

#include "client/transport/replica_set.h"
#include "client/transport/replicated_snapshot.h"
#include "client/transport/shard_reader.h"
#include "client/transport/sharded_snapshot.h"
#include "engine/base/status.h"
#include "engine/store/receipts.h"

namespace aethergraph {
namespace {

using Among = ReplicaSet::Among;
using Daemon = ReplicaSet::Daemon;
using Prefer = ReplicaSet::Prefer;
using Pinned = std::shared_ptr<Source>;

class Replicas final : public RemoteSource {
 public:
  explicit Replicas(std::shared_ptr<ReplicaSet> set)
      : set_(std::move(set)), snapshots_(set_) {}

  // Writes are put together from the schema, so it should be the newest.
  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return OnAny<Description>(Prefer::kPrimary, cancelled,
                              [&](RemoteSource& one, Cancelled stop) {
                                return set_->DescribeChecked(one, stop);
                              });
  }
  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    if (!sharded()) {
      return OnAny<Batch>(Prefer::kIdlest, cancelled, &RemoteSource::Read,
                          query);
    }
    absl::StatusOr<Batch> batch = ShardReader(*set_, cancelled).Read(query);
    if (!absl::IsNotFound(batch.status())) return batch;
    // An owner has let go of the epoch. The next try may take as long, so it
    // holds its epoch.
    AG_ASSIGN_OR_RETURN(const Pinned pinned, Pin(cancelled));
    return pinned->Read(query, cancelled);
  }
  absl::StatusOr<Pinned> Pin(Cancelled cancelled) override {
    if (sharded()) return snapshots_.Pin(std::nullopt, cancelled);
    if (set_->has_copies()) return PinOnCopies(set_, std::nullopt, cancelled);
    return PinBriefly(cancelled);
  }
  // A feature cache follows the journal of one daemon.
  absl::StatusOr<Pinned> PinBriefly(Cancelled cancelled) override {
    if (sharded()) return snapshots_.PinBriefly(cancelled);
    return OnAny<Pinned>(Prefer::kSameAsBefore, cancelled, &RemoteSource::Pin);
  }
  absl::StatusOr<Pinned> PinOnShardsAgain(const SnapshotName& name,
                                          Cancelled cancelled) override {
    if (sharded()) return snapshots_.PinAgain(name, cancelled);
    return absl::UnavailableError("none of the snapshot's shards answers");
  }
  absl::StatusOr<TagEpochs> ListTags(Cancelled cancelled) override {
    return OnAny<TagEpochs>(Prefer::kPrimary, cancelled,
                            &RemoteSource::ListTags);
  }
  absl::StatusOr<Pinned> PinTag(const std::string& name,
                                Cancelled cancelled) override {
    if (sharded()) return snapshots_.Pin(name, cancelled);
    if (set_->has_copies()) return PinOnCopies(set_, name, cancelled);
    return OnAny<Pinned>(Prefer::kIdlest, cancelled, &RemoteSource::PinTag,
                         name);
  }

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                    Cancelled cancelled) override {
    // Every primary gets the same key, so the batch is applied once.
    WriteBatch keyed = batch;
    if (keyed.key.empty()) keyed.key = AutomaticKey();
    return OnPrimary<WriteResult>(cancelled, &RemoteSource::Write, keyed);
  }
  absl::StatusOr<uint64_t> AddTag(const std::string& name,
                                  Cancelled cancelled) override {
    return OnPrimary<uint64_t>(cancelled, &RemoteSource::AddTag, name);
  }
  absl::Status DropTag(const std::string& name, Cancelled cancelled) override {
    return set_->OnPrimary(cancelled, [&](const Daemon& one, Cancelled stop) {
      return one->DropTag(name, stop);
    });
  }
  absl::Status Purge(Cancelled cancelled) override {
    return set_->OnPrimary(cancelled, [](const Daemon& one, Cancelled stop) {
      return one->Purge(stop);
    });
  }
  absl::Status Checkpoint(Cancelled cancelled) override {
    return set_->OnPrimary(cancelled, [](const Daemon& one, Cancelled stop) {
      return one->Checkpoint(stop);
    });
  }
  absl::Status Compact(Cancelled cancelled) override {
    return set_->OnPrimary(cancelled, [](const Daemon& one, Cancelled stop) {
      return one->Compact(stop);
    });
  }
  absl::Status Backup(const std::filesystem::path& target,
                      Cancelled cancelled) override {
    return set_->OnPrimary(cancelled, [&](const Daemon& one, Cancelled stop) {
      return one->Backup(target, stop);
    });
  }

  absl::StatusOr<Pinned> PinAgain(uint64_t, Cancelled) override {
    return NeedsOne();
  }
  absl::StatusOr<std::string> Metrics(Cancelled) override { return NeedsOne(); }

  Transport transport() const override { return set_->transport(); }
  bool sharded() const override { return set_->has_shards(); }
  bool waits() const override { return sharded(); }
  std::vector<std::vector<std::string>> shards() const override {
    return set_->shards();
  }

 private:
  // Returns work that stores what `call(daemon, arguments..., cancelled)`
  // gives.
  template <class T>
  static auto Into(absl::StatusOr<T>& result, const auto& call,
                   const auto&... arguments) {
    return [&](const Daemon& one, Cancelled stop) {
      return (result = std::invoke(call, *one, arguments..., stop)).status();
    };
  }

  template <class T>
  absl::StatusOr<T> OnAny(Prefer prefer, Cancelled cancelled, const auto& call,
                          const auto&... arguments) {
    // A shard knows the schema and the tags, but not all the rows.
    Among among = Among::kWhole;
    if (prefer == Prefer::kPrimary && sharded()) {
      among = set_->has_copies() ? Among::kAll : Among::kShards;
    }
    absl::StatusOr<T> result;
    AG_RETURN_IF_ERROR(set_->OnAny(among, prefer, cancelled,
                                   Into(result, call, arguments...)));
    return result;
  }

  template <class T>
  absl::StatusOr<T> OnPrimary(Cancelled cancelled, const auto& call,
                              const auto&... arguments) {
    absl::StatusOr<T> result;
    AG_RETURN_IF_ERROR(
        set_->OnPrimary(cancelled, Into(result, call, arguments...)));
    return result;
  }

  const std::shared_ptr<ReplicaSet> set_;
  ShardedSnapshots snapshots_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RemoteSource>> ConnectToReplicas(
    const std::vector<std::string>& addresses, const ConnectOptions& options,
    Cancelled cancelled) {
  if (addresses.empty()) return Invalid("the list of addresses is empty");
  if (addresses.size() == 1) {
    return RemoteSource::Connect(addresses[0], options, cancelled);
  }
  auto set = std::make_shared<ReplicaSet>(addresses, options);
  AG_RETURN_IF_ERROR(set->ConnectToAll(cancelled));
  return std::make_shared<Replicas>(std::move(set));
}

}  // namespace aethergraph
