#include "client/transport/remote_source.h"

#include <atomic>
#include <thread>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "client/transport/reply_assembler.h"
#include "client/transport/shared_region.h"
#include "engine/base/random.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "engine/formats/backup.h"
#include "engine/sampling/read_metrics.h"
#include "proto/wire.h"
#include "proto/wire_writes.h"

namespace aethergraph {
namespace {

auto MethodFor(const SampleQuery&) { return &Stub::AsyncSample; }
auto MethodFor(const NeighborsQuery&) { return &Stub::AsyncGetNeighbors; }
auto MethodFor(const DegreesQuery&) { return &Stub::AsyncGetDegrees; }
auto MethodFor(const HasEdgesQuery&) { return &Stub::AsyncHasEdges; }
auto MethodFor(const FeaturesQuery&) { return &Stub::AsyncGetFeatures; }
auto MethodFor(const PartitionsQuery&) { return &Stub::AsyncGetPartitions; }
auto MethodFor(const ExternalIdsQuery&) { return &Stub::AsyncGetExternalIds; }
auto MethodFor(const NodesQuery&) { return &Stub::AsyncGetNodes; }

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
        channel_(std::move(channel)) {}

  const Channel& channel() const { return *channel_; }

  Transport transport() const override {
    return region_.load() != nullptr ? Transport::kSharedMemory
                                     : Transport::kTcp;
  }

  absl::Status Attach(Cancelled cancelled) {
    if (options_.transport == Transport::kTcp) {
      return DescribeAt(0, cancelled).status();
    }
    v1::GetSharedMemoryResponse response;
    AG_RETURN_IF_ERROR(channel_->Unary(&Stub::AsyncGetSharedMemory,
                                       v1::GetSharedMemoryRequest(), response,
                                       cancelled));
    const auto region = SharedRegion::Attach(response, options_.timeout);
    if (region.ok() || options_.transport == Transport::kAuto) {
      region_ = region.value_or(nullptr);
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

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch,
                                    Cancelled cancelled) override {
    v1::WriteRequest request = wire::Encode(batch);
    if (batch.key.empty()) {
      request.set_idempotency_key(absl::StrCat(absl::Hex(Unpredictable()), "-",
                                               absl::Hex(Unpredictable())));
    }
    AG_RETURN_IF_ERROR(CheckSize(request));
    v1::WriteResponse response;
    // The key makes it safe to try again.
    AG_RETURN_IF_ERROR(channel_->AcrossARestart([&] {
      return channel_->Unary(&Stub::AsyncWrite, request, response, cancelled);
    }));
    return wire::Decode(response);
  }

  absl::Status Checkpoint(Cancelled cancelled) override {
    v1::CheckpointResponse response;
    return channel_->Unary(&Stub::AsyncCheckpoint, v1::CheckpointRequest(),
                           response, cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override {
    return PinAgain(0, cancelled);
  }
  absl::StatusOr<std::shared_ptr<Source>> PinAgain(
      uint64_t lease, Cancelled cancelled) override;

  absl::StatusOr<std::string> Metrics(Cancelled cancelled) override {
    v1::GetMetricsResponse response;
    AG_RETURN_IF_ERROR(channel_->Unary(
        &Stub::AsyncGetMetrics, v1::GetMetricsRequest(), response, cancelled));
    return response.text();
  }

  absl::Status Backup(const std::filesystem::path& target,
                      Cancelled cancelled) override {
    AG_RETURN_IF_ERROR(CheckNotForked());
    return WriteBackup(
        target, [&](FileSink sink) { return Download(sink, cancelled); });
  }

  absl::StatusOr<Description> DescribeAt(uint64_t lease, Cancelled cancelled) {
    v1::GetSchemaRequest request;
    request.set_lease(lease);
    v1::GetSchemaResponse response;
    AG_RETURN_IF_ERROR(
        channel_->Unary(&Stub::AsyncGetSchema, request, response, cancelled));
    return wire::Decode(response);
  }

  absl::StatusOr<Batch> ReadAt(uint64_t lease, const Query& query,
                               Cancelled cancelled) {
    AG_RETURN_IF_ERROR(CheckNotForked());
    return Counted(query, [&] {
      return std::visit(
          [&](const auto& typed) {
            return Stream(MethodFor(typed), wire::Encode(typed), lease,
                          cancelled);
          },
          query);
    });
  }

 private:
  absl::Status Download(FileSink sink, Cancelled cancelled) {
    Deadline stop(options_.timeout, cancelled);
    Call call(absl::InfiniteDuration(), channel_->token(), stop);
    const auto rpc = channel_->stub().AsyncBackup(
        call.context(), v1::BackupRequest(), call.queue(), &call);
    absl::Status status;
    call.Await();
    for (v1::FilePiece piece;
         status.ok() && (rpc->Read(&piece, &call), call.Await());) {
      status = sink(piece.name(), std::as_bytes(std::span(piece.data())));
      stop.Restart();
    }
    if (!status.ok()) call.context()->TryCancel();
    const absl::Status outcome = call.Finish(*rpc);
    status.Update(
        stop.Explain(channel_->Located(outcome), channel_->address()));
    return status;
  }

  absl::StatusOr<Batch> Stream(auto method, auto request, uint64_t lease,
                               Cancelled cancelled) {
    AG_RETURN_IF_ERROR(CheckSize(request));
    request.mutable_options()->set_lease(lease);
    std::shared_ptr<SharedRegion> region = region_.load();
    if (region != nullptr) {
      *request.mutable_options()->mutable_shared_memory() = region->OpenCall();
    }
    const absl::Cleanup close = [&, region] {
      if (region != nullptr) {
        region->CloseCall(request.options().shared_memory().call());
      }
    };

    Call call(options_.timeout, channel_->token(), cancelled);
    const auto rpc = (channel_->stub().*method)(call.context(), request,
                                                call.queue(), &call);
    ReplyAssembler assembler(*pool_, region.get());
    absl::Status assembled;
    bool restarted = false;
    call.Await();
    for (v1::Reply reply;
         assembled.ok() && (rpc->Read(&reply, &call), call.Await());) {
      restarted |= reply.header().unknown_session();
      assembled = assembler.Add(reply);
    }
    if (!assembled.ok()) call.context()->TryCancel();
    assembled.Update(channel_->Located(call.Finish(*rpc)));
    AG_RETURN_IF_ERROR(assembled);
    // This reply came by TCP instead, as will the next if attaching fails.
    if (restarted && region_.load() == region) Attach(cancelled).IgnoreError();
    return std::move(assembler).Finish();
  }

  const ConnectOptions options_;
  const std::unique_ptr<BlockPool> pool_;
  const std::unique_ptr<Channel> channel_;
  std::atomic<std::shared_ptr<SharedRegion>> region_;
};

// Renews its lease on a thread of its own, and releases it at the end.
class LeasedSnapshot final : public PinnedSource {
 public:
  LeasedSnapshot(std::shared_ptr<Connection> connection, v1::Lease lease)
      : connection_(std::move(connection)),
        lease_(std::move(lease)),
        keeper_(std::make_unique<std::jthread>(
            [this](const std::stop_token& stop) { Keep(stop); })) {}

  ~LeasedSnapshot() override {
    if (!CheckNotForked().ok()) std::ignore = keeper_.release();
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    return connection_->DescribeAt(lease_.id(), cancelled);
  }

  absl::StatusOr<Batch> Read(const Query& query, Cancelled cancelled) override {
    return connection_->ReadAt(lease_.id(), query, cancelled);
  }

  std::optional<LeaseName> lease() const override {
    return LeaseName{connection_->channel().address(), lease_.id()};
  }

 private:
  // Failures show in the next read, or end with the lease's term.
  void Keep(const std::stop_token& stop) {
    while (SleepUnlessStopped(
        std::chrono::milliseconds(lease_.milliseconds() / 4 + 1), stop)) {
      v1::Lease renewed;
      connection_->channel()
          .Unary(&Stub::AsyncRenew, lease_, renewed,
                 [&] { return stop.stop_requested(); })
          .IgnoreError();
    }

    v1::ReleaseResponse response;
    connection_->channel()
        .Unary(&Stub::AsyncRelease, lease_, response,
               Deadline(absl::Seconds(1), NeverCancelled))
        .IgnoreError();
  }

  const std::shared_ptr<Connection> connection_;
  const v1::Lease lease_;
  std::unique_ptr<std::jthread> keeper_;
};

absl::StatusOr<std::shared_ptr<Source>> Connection::PinAgain(
    uint64_t lease, Cancelled cancelled) {
  v1::PinRequest request;
  request.set_lease(lease);
  v1::Lease granted;
  AG_RETURN_IF_ERROR(
      channel_->Unary(&Stub::AsyncPin, request, granted, cancelled));
  return std::make_shared<LeasedSnapshot>(shared_from_this(),
                                          std::move(granted));
}

}  // namespace

absl::StatusOr<Transport> ParseTransport(std::string_view name) {
  if (name == "auto") return Transport::kAuto;
  if (name == "shm") return Transport::kSharedMemory;
  if (name == "tcp") return Transport::kTcp;
  return Invalid("transport must be auto, shm or tcp, not ", Quote(name));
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
