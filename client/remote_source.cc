#include "client/remote_source.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "client/call.h"
#include "client/reply_assembler.h"
#include "client/shared_region.h"
#include "engine/base/process.h"
#include "engine/base/random.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "grpcpp/grpcpp.h"
#include "proto/graph.grpc.pb.h"
#include "proto/wire.h"
#include "proto/wire_writes.h"

namespace aethergraph {
namespace {

using Stub = v1::GraphService::Stub;

constexpr absl::Duration kRetryWindow = absl::Seconds(5);

auto MethodFor(const SampleQuery&) { return &Stub::AsyncSample; }
auto MethodFor(const NeighborsQuery&) { return &Stub::AsyncGetNeighbors; }
auto MethodFor(const DegreesQuery&) { return &Stub::AsyncGetDegrees; }
auto MethodFor(const HasEdgesQuery&) { return &Stub::AsyncHasEdges; }
auto MethodFor(const FeaturesQuery&) { return &Stub::AsyncGetFeatures; }
auto MethodFor(const PartitionsQuery&) { return &Stub::AsyncGetPartitions; }
auto MethodFor(const ExternalIdsQuery&) { return &Stub::AsyncGetExternalIds; }
auto MethodFor(const NodesQuery&) { return &Stub::AsyncGetNodes; }

// gRPC's threads belong to the process that first used it.
absl::Status CheckNotForked() {
  static const HomeProcess home;
  if (!home.forked()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a process forked after connecting to a daemon cannot make calls: start "
      "it with the "
      "\"spawn\" or \"forkserver\" method, or connect only after the fork");
}

absl::Status CheckSize(const google::protobuf::Message& request) {
  const size_t size = request.ByteSizeLong();
  if (size <= v1::LIMIT_MESSAGE_BYTES) return absl::OkStatus();
  return OverLimit("the request takes ", size, " bytes, over the limit of ",
                   v1::LIMIT_MESSAGE_BYTES, ": send less at a time");
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
  // gRPC would otherwise send even loopback traffic through $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A connection of its own, which does not inherit another's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

class Connection final : public RemoteSource,
                         public std::enable_shared_from_this<Connection> {
 public:
  Connection(const std::string& address, const ConnectOptions& options,
             std::unique_ptr<BlockPool> pool)
      : address_(address),
        options_(options),
        pool_(std::move(pool)),
        stub_(v1::GraphService::NewStub(OpenChannel(address))) {}

  ~Connection() override {
    // Closing the channel would wait for threads that are not here.
    if (!CheckNotForked().ok()) std::ignore = stub_.release();
  }

  Transport transport() const override {
    return region_.load() != nullptr ? Transport::kSharedMemory
                                     : Transport::kTcp;
  }

  absl::Status Attach(Cancelled cancelled) {
    if (options_.transport == Transport::kTcp) {
      return DescribeAt(0, cancelled).status();
    }
    v1::GetSharedMemoryResponse response;
    AG_RETURN_IF_ERROR(Unary(&Stub::AsyncGetSharedMemory,
                             v1::GetSharedMemoryRequest(), response,
                             cancelled));
    const auto region =
        SharedRegion::Attach(response.socket(), options_.timeout);
    if (region.ok()) region_ = *region;
    if (region.ok() || options_.transport == Transport::kAuto) {
      return absl::OkStatus();
    }
    return absl::UnavailableError(
        absl::StrCat("no shared memory from ", address_,
                     ", which needs the same host and network namespace: ",
                     region.status().message()));
  }

  absl::StatusOr<Description> Describe(Cancelled cancelled) override {
    // Clients ask for the schema in order to put a write together.
    absl::StatusOr<Description> description;
    AG_RETURN_IF_ERROR(AcrossARestart(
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
    AG_RETURN_IF_ERROR(AcrossARestart([&] {
      return Unary(&Stub::AsyncWrite, request, response, cancelled);
    }));
    return wire::Decode(response);
  }

  absl::Status Checkpoint(Cancelled cancelled) override {
    v1::CheckpointResponse response;
    return Unary(&Stub::AsyncCheckpoint, v1::CheckpointRequest(), response,
                 cancelled);
  }

  absl::StatusOr<std::shared_ptr<Source>> Pin(Cancelled cancelled) override;

  absl::StatusOr<Description> DescribeAt(uint64_t lease, Cancelled cancelled) {
    v1::GetSchemaRequest request;
    request.set_lease(lease);
    v1::GetSchemaResponse response;
    AG_RETURN_IF_ERROR(
        Unary(&Stub::AsyncGetSchema, request, response, cancelled));
    return wire::Decode(response);
  }

  absl::StatusOr<Batch> ReadAt(uint64_t lease, const Query& query,
                               Cancelled cancelled) {
    AG_RETURN_IF_ERROR(CheckNotForked());
    return std::visit(
        [&](const auto& typed) {
          return Stream(MethodFor(typed), wire::Encode(typed), lease,
                        cancelled);
        },
        query);
  }

  absl::Status Unary(auto method, const auto& request, auto& response,
                     Cancelled cancelled) {
    AG_RETURN_IF_ERROR(CheckNotForked());
    Call call(options_.timeout, cancelled);
    return Located(call.Finish(
        *(*stub_.*method)(call.context(), request, call.queue()), &response));
  }

 private:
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

    Call call(options_.timeout, cancelled);
    const auto rpc =
        (*stub_.*method)(call.context(), request, call.queue(), &call);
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
    assembled.Update(Located(call.Finish(*rpc)));
    AG_RETURN_IF_ERROR(assembled);
    // This reply came by TCP instead, as will the next if attaching fails.
    if (restarted && region_.load() == region) Attach(cancelled).IgnoreError();
    return std::move(assembler).Finish();
  }

  absl::Status AcrossARestart(absl::FunctionRef<absl::Status()> call) const {
    const absl::Time give_up =
        absl::Now() + std::min(options_.timeout, kRetryWindow);
    while (true) {
      absl::Status status = call();
      if (!absl::IsUnavailable(status) || absl::Now() > give_up) return status;
      std::this_thread::sleep_for(kCancelPollInterval);
    }
  }

  // gRPC's own errors do not say which daemon.
  absl::Status Located(const absl::Status& status) const {
    if (absl::IsDeadlineExceeded(status)) {
      return absl::DeadlineExceededError(
          absl::StrCat("aethergraphd at ", address_, " did not answer within ",
                       absl::FormatDuration(options_.timeout)));
    }
    return absl::IsUnavailable(status)
               ? At("cannot reach aethergraphd at " + address_, status)
               : status;
  }

  const std::string address_;
  const ConnectOptions options_;
  const std::unique_ptr<BlockPool> pool_;
  std::unique_ptr<Stub> stub_;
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

 private:
  // Failures show in the next read, or end with the lease's term.
  void Keep(const std::stop_token& stop) {
    while (SleepUnlessStopped(
        std::chrono::milliseconds(lease_.milliseconds() / 4 + 1), stop)) {
      v1::Lease renewed;
      connection_
          ->Unary(&Stub::AsyncRenew, lease_, renewed,
                  [&] { return stop.stop_requested(); })
          .IgnoreError();
    }
    const absl::Time give_up = absl::Now() + absl::Seconds(1);
    v1::ReleaseResponse response;
    connection_
        ->Unary(&Stub::AsyncRelease, lease_, response,
                [&] { return absl::Now() > give_up; })
        .IgnoreError();
  }

  const std::shared_ptr<Connection> connection_;
  const v1::Lease lease_;
  std::unique_ptr<std::jthread> keeper_;
};

absl::StatusOr<std::shared_ptr<Source>> Connection::Pin(Cancelled cancelled) {
  v1::Lease lease;
  AG_RETURN_IF_ERROR(
      Unary(&Stub::AsyncPin, v1::PinRequest(), lease, cancelled));
  return std::make_shared<LeasedSnapshot>(shared_from_this(), std::move(lease));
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
  AG_RETURN_IF_ERROR(CheckNotForked());
  if (!address.contains(':')) {
    return Invalid(Quote(address),
                   " is not HOST:PORT, such as 127.0.0.1:50051");
  }
  if (options.timeout <= absl::ZeroDuration()) {
    return Invalid("the timeout must be positive");
  }
  AG_ASSIGN_OR_RETURN(auto pool, BlockPool::Create(options.pool_bytes));
  auto connection =
      std::make_shared<Connection>(address, options, std::move(pool));
  AG_RETURN_IF_ERROR(connection->Attach(cancelled));
  return connection;
}

}  // namespace aethergraph
