#include "client/transport/remote_source.h"

#include <atomic>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "client/transport/channel.h"
#include "client/transport/lease_keeper.h"
#include "client/transport/read_call.h"
#include "client/transport/shared_region.h"
#include "client/transport/transfers.h"
#include "engine/base/guarded.h"
#include "engine/base/status.h"
#include "engine/formats/backup.h"
#include "engine/sampling/read_metrics.h"
#include "engine/store/receipts.h"
#include "engine/store/stored_epoch.h"
#include "proto/replication.grpc.pb.h"
#include "proto/wire.h"
#include "proto/wire_queries.h"
#include "proto/wire_writes.h"

namespace aethergraph {
namespace {

absl::Status CheckSize(const google::protobuf::Message& request) {
  const size_t size = request.ByteSizeLong();
  if (size <= v1::LIMIT_MESSAGE_BYTES) return absl::OkStatus();
  return OverLimit("the request takes ", size, " bytes, over the limit of ",
                   v1::LIMIT_MESSAGE_BYTES, ": send less at a time");
}

class Connection final : public RemoteSource,
                         public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::unique_ptr<Channel> channel, const ConnectOptions& options,
             std::unique_ptr<BlockPool> pool)
      : options_(options),
        pool_(std::move(pool)),
        channel_(std::move(channel)),
        leases_(std::make_unique<LeaseKeeper>(*channel_)) {}

  ~Connection() override {
    // A forked child has no thread to join.
    if (!CheckNotForked().ok()) std::ignore = leases_.release();
  }

  const Channel& channel() const { return *channel_; }
  LeaseKeeper& leases() const { return *leases_; }

  uint64_t disconnections() const override {
    return channel_->disconnections();
  }

  Transport transport() const override {
    return region_.load() != nullptr ? Transport::kSharedMemory
                                     : Transport::kTcp;
  }

  absl::Status Attach(Cancelled cancelled) {
    // This call also shows that the daemon answers, even one that serves no
    // reads for now.
    v1::GetSharedMemoryResponse response;
    AG_RETURN_IF_ERROR(channel_->Unary(&Stub::AsyncGetSharedMemory,
                                       v1::GetSharedMemoryRequest(), response,
                                       cancelled));
    if (options_.transport == Transport::kTcp) return absl::OkStatus();
    const auto region = SharedRegion::Attach(response, options_.timeout);
    if (region.ok() || options_.transport == Transport::kAuto) {
      region_.store(region.value_or(nullptr));
      return absl::OkStatus();
    }
    return absl::UnavailableError(absl::StrCat("no shared memory from ",
                                               channel_->address(), ": ",
                                               region.status().message()));
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    // Clients ask for the schema in order to put a write together.
    absl::StatusOr<Description> description;
    AG_RETURN_IF_ERROR(channel_->AcrossARestart(
        [&] { return (description = DescribeAt(0, cancelled)).status(); }));
    return description;
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return ReadAt(0, query, cancelled);
  }

  absl::StatusOr<std::shared_ptr<ReadCall>> StartRead(
      const Query& query, const ReadPoint& point,
      Cancelled cancelled) override {
    v1::ReadRequest request = wire::Encode(query);
    AG_RETURN_IF_ERROR(CheckSize(request));
    v1::ReadOptions& options = wire::MutableReadOptions(request);
    options.set_lease(point.lease);
    if (point.epoch) {
      options.set_epoch(point.epoch->epoch);
      options.set_run(point.epoch->run);
    }
    std::shared_ptr<SharedRegion> region = region_.load();
    // A daemon that has restarted does not know the region, and replies by TCP
    // until this has attached a new one.
    const auto reattach = [this, region, cancelled] {
      if (region_.load() == region) Attach(cancelled).IgnoreError();
    };
    return std::make_shared<ReadCall>(*channel_, std::move(request),
                                      std::move(region), *pool_, reattach,
                                      cancelled);
  }

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                    Cancelled cancelled) override {
    std::vector<Buffer> left_out;
    v1::WriteRequest request = EncodeSmallParts(batch, left_out);
    if (batch.key.empty()) {
      request.set_idempotency_key(AutomaticKey());
    }
    AG_RETURN_IF_ERROR(CheckSize(request));
    v1::WriteResponse response;
    // The key makes it safe to try again.
    AG_RETURN_IF_ERROR(channel_->AcrossARestart([&] {
      return left_out.empty()
                 ? channel_->Unary(&Stub::AsyncWrite, request, response,
                                   cancelled)
                 : Upload(*channel_, request, left_out, response, cancelled);
    }));
    channel_->seen().Raise(response.epoch());
    return wire::Decode(response);
  }

  absl::Status Checkpoint(Cancelled cancelled) override {
    return MakeCheckpoint({}, cancelled);
  }
  absl::Status Compact(Cancelled cancelled) override {
    v1::CheckpointRequest request;
    request.set_merge(true);
    const absl::Status status = MakeCheckpoint(request, cancelled);
    // The first release does not know the field, and always merges.
    return absl::IsUnimplemented(status) ? Checkpoint(cancelled) : status;
  }
  absl::Status Purge(Cancelled cancelled) override {
    v1::CheckpointRequest request;
    request.set_purge(true);
    return MakeCheckpoint(request, cancelled);
  }

  absl::StatusOr<uint64_t> AddTag(const std::string& name,
                                  Cancelled cancelled) override {
    v1::AddTagRequest request;
    request.set_name(name);
    v1::AddTagResponse response;
    AG_RETURN_IF_ERROR(
        channel_->Unary(&Stub::AsyncAddTag, request, response, cancelled));
    channel_->seen().Raise(response.epoch());
    return response.epoch();
  }

  absl::Status DropTag(const std::string& name, Cancelled cancelled) override {
    v1::DropTagRequest request;
    request.set_name(name);
    v1::DropTagResponse response;
    return channel_->Unary(&Stub::AsyncDropTag, request, response, cancelled);
  }

  absl::StatusOr<TagEpochs> ListTags(Cancelled cancelled) override {
    v1::GetTagsResponse response;
    AG_RETURN_IF_ERROR(channel_->Unary(
        &Stub::AsyncGetTags, v1::GetTagsRequest(), response, cancelled));
    return TagEpochs(response.epochs().begin(), response.epochs().end());
  }

  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    return PinAgain(0, cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> PinAgain(
      uint64_t lease, Cancelled cancelled) override {
    v1::PinRequest request;
    request.set_lease(lease);
    return TakeLease(request, cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> PinTag(const std::string& name,
                                                 Cancelled cancelled) override {
    v1::PinRequest request;
    request.set_tag(name);
    return TakeLease(request, cancelled);
  }

  absl::StatusOr<PinnedEpoch> PinEpoch(std::optional<EpochName> name,
                                       Cancelled cancelled) override {
    v1::PinEpochRequest request;
    if (name) {
      request.set_epoch(name->epoch);
      request.set_run(name->run);
    }
    v1::PinEpochResponse granted;
    AG_RETURN_IF_ERROR(AskReplication(&ReplicationStub::AsyncPinEpoch, request,
                                      granted, cancelled));
    AG_ASSIGN_OR_RETURN(std::shared_ptr<Source> pinned, Hold(granted.lease()));
    return PinnedEpoch{std::move(pinned),
                       {granted.lease().epoch(), granted.run()}};
  }

  absl::StatusOr<DaemonRole> GetRole(Cancelled cancelled) override {
    v1::Role role;
    const absl::Status status = AskReplication(
        &ReplicationStub::AsyncGetRole, v1::GetRoleRequest(), role, cancelled);
    if (absl::IsUnimplemented(status)) {
      return DaemonRole();  // The first release.
    }
    AG_RETURN_IF_ERROR(status);
    AG_ASSIGN_OR_RETURN(const Shard shard, wire::Decode(role.shard()));
    return DaemonRole{.kind = static_cast<DaemonRole::Kind>(role.kind()),
                      .identity = role.identity(),
                      .term = role.term(),
                      .epoch = role.epoch(),
                      .primary = role.primary(),
                      .shard = shard,
                      .fingerprint = role.fingerprint(),
                      .run = role.run()};
  }

  absl::StatusOr<std::vector<std::string>> Promote(
      Cancelled cancelled) override {
    v1::PromoteRequest request;
    request.set_address(channel_->address());
    v1::PromoteResponse response;
    AG_RETURN_IF_ERROR(AskReplication(&ReplicationStub::AsyncPromote, request,
                                      response, cancelled));
    return std::vector<std::string>(response.unfenced().begin(),
                                    response.unfenced().end());
  }

  absl::StatusOr<std::string> Metrics(Cancelled cancelled) override {
    v1::GetMetricsResponse response;
    AG_RETURN_IF_ERROR(channel_->Unary(
        &Stub::AsyncGetMetrics, v1::GetMetricsRequest(), response, cancelled));
    return response.text();
  }

  absl::Status Backup(const std::filesystem::path& target,
                      Cancelled cancelled) override {
    return BackUpAt(0, target, cancelled);
  }

  absl::Status BackUpAt(uint64_t lease, const Path& target,
                        Cancelled cancelled) {
    v1::BackupRequest request;
    request.set_lease(lease);
    return WriteBackup(target, [&](FileSink sink) {
      return Download(*channel_, request, sink, cancelled);
    });
  }

  absl::StatusOr<Description> DescribeAt(uint64_t lease, Cancelled cancelled) {
    v1::GetSchemaRequest request;
    request.set_lease(lease);
    v1::GetSchemaResponse response;
    AG_RETURN_IF_ERROR(
        channel_->Unary(&Stub::AsyncGetSchema, request, response, cancelled));
    channel_->seen().Raise(response.epoch());
    return wire::Decode(response);
  }

  absl::StatusOr<Batch> ReadAt(uint64_t lease, const Query& query,
                               Cancelled cancelled) {
    AG_RETURN_IF_ERROR(CheckNotForked());
    return Counted(query, [&] {
      const auto* const sample = std::get_if<SampleQuery>(&query);
      return sample != nullptr && sample->options->narrow_ids
                 ? SampleNarrow(*sample, lease, cancelled)
                 : Stream(query, lease, cancelled);
    });
  }

 private:
  using ReplicationStub = v1::ReplicationService::Stub;

  absl::Status AskReplication(auto method, const auto& request, auto& response,
                              Cancelled cancelled) const {
    AG_RETURN_IF_ERROR(CheckNotForked());
    ReplicationStub stub(channel_->shared());
    return channel_->Unary(stub, method, request, response, cancelled);
  }

  // Narrow ids only save bytes, so a daemon that lacks them is asked for wide
  // ones, until the connection is lost and another may answer.
  absl::StatusOr<Batch> SampleNarrow(SampleQuery query, uint64_t lease,
                                     Cancelled cancelled) {
    const uint64_t connection = disconnections();
    if (wide_ids_on_ != connection) {
      absl::StatusOr<Batch> batch = Stream(query, lease, cancelled);
      if (!absl::IsUnimplemented(batch.status())) return batch;
    }
    SamplingOptions wide = *query.options;
    wide.narrow_ids = false;
    query.options = &wide;
    AG_ASSIGN_OR_RETURN(Batch batch, Stream(query, lease, cancelled));
    wide_ids_on_ = connection;
    return batch;
  }

  absl::Status MakeCheckpoint(const v1::CheckpointRequest& request,
                              Cancelled cancelled) {
    v1::CheckpointResponse response;
    return channel_->Unary(&Stub::AsyncCheckpoint, request, response,
                           cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> TakeLease(
      const v1::PinRequest& request, Cancelled cancelled);
  absl::StatusOr<std::shared_ptr<Source>> Hold(const v1::Lease& granted);

  absl::StatusOr<Batch> Stream(const Query& query, uint64_t lease,
                               Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(const auto call, StartRead(query, {lease}, cancelled));
    return call->Assemble();
  }

  const ConnectOptions options_;
  const std::unique_ptr<BlockPool> pool_;
  const std::unique_ptr<Channel> channel_;
  std::unique_ptr<LeaseKeeper> leases_;
  Guarded<std::shared_ptr<SharedRegion>> region_;
  // The value of disconnections() when the daemon last lacked narrow ids.
  std::atomic<uint64_t> wide_ids_on_ = UINT64_MAX;
};

// A snapshot in the daemon, whose lease is kept for as long as this lives.
class LeasedSnapshot final : public PinnedSource {
 public:
  LeasedSnapshot(std::shared_ptr<Connection> connection, v1::Lease lease)
      : connection_(std::move(connection)), lease_(std::move(lease)) {}

  ~LeasedSnapshot() override { connection_->leases().Release(lease_); }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return connection_->DescribeAt(lease_.id(), cancelled);
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return connection_->ReadAt(lease_.id(), query, cancelled);
  }

  absl::StatusOr<uint64_t> BackUpTo(const Path& target,
                                    Cancelled cancelled) override {
    AG_RETURN_IF_ERROR(connection_->BackUpAt(lease_.id(), target, cancelled));
    return lease_.epoch();
  }

  std::optional<LeaseName> lease() const override {
    return LeaseName{connection_->channel().address(), lease_.id()};
  }

 private:
  const std::shared_ptr<Connection> connection_;
  const v1::Lease lease_;
};

absl::StatusOr<std::shared_ptr<Source>> Connection::TakeLease(
    const v1::PinRequest& request, Cancelled cancelled) {
  v1::Lease granted;
  AG_RETURN_IF_ERROR(
      channel_->Unary(&Stub::AsyncPin, request, granted, cancelled));
  return Hold(granted);
}

absl::StatusOr<std::shared_ptr<Source>> Connection::Hold(
    const v1::Lease& granted) {
  channel_->seen().Raise(granted.epoch());
  auto snapshot = std::make_shared<LeasedSnapshot>(shared_from_this(), granted);
  AG_RETURN_IF_ERROR(leases_->Keep(granted));
  return snapshot;
}

}  // namespace

absl::StatusOr<Transport> ParseTransport(std::string_view name) {
  if (name == "auto") return Transport::kAuto;
  if (name == "shm") return Transport::kSharedMemory;
  if (name == "tcp") return Transport::kTcp;
  return Invalid("transport must be auto, shm or tcp, not ", Quote(name));
}

absl::StatusOr<uint64_t> RemoteSource::BackUpTo(const Path& target,
                                                Cancelled cancelled) {
  AG_RETURN_IF_ERROR(Backup(target, cancelled));
  return StoredEpoch(target);
}

absl::StatusOr<std::shared_ptr<RemoteSource>> RemoteSource::Connect(
    const std::string& address, const ConnectOptions& options,
    Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(auto channel, Channel::Open(address, options));
  AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(options.pool_bytes));
  auto connection = std::make_shared<Connection>(std::move(channel), options,
                                                 std::move(pool));
  AG_RETURN_IF_ERROR(connection->Attach(cancelled));
  return connection;
}

}  // namespace aethergraph
