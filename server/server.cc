#include "server/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/os/endpoint.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "server/address_space.h"
#include "server/graph_service.h"
#include "server/reflection_limit.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

constexpr std::chrono::seconds kShutdownGrace{3};

constexpr int kKeepaliveMilliseconds = 60'000;
constexpr int kHandshakeMilliseconds = 10'000;
constexpr int kIdleMilliseconds = 300'000;

// The service name under which gRPC's health service reports on writes.
constexpr char kWritesHealthName[] = "aethergraph.v1.Writes";

// This many writes may be in the store at once, where they can share a sync.
constexpr size_t kWritesAtOnce = 64;

// The threads for calls that are sending their replies, in addition to those
// for calls that compute or wait.
constexpr size_t kSendingThreads = 256;

// Raises the limit of open files as far as allowed, and returns how many of the
// `wanted` connections fit in it. Descriptors are set aside for shared memory,
// and for the store, whose writes would stop if it could not open a log.
int AffordableConnections(int wanted) {
  constexpr rlim_t kKept = 2 * SharedMemoryHub::kMaxSessions + 256;
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit all = {files.rlim_max, files.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &all) == 0) files = all;
  const rlim_t room = files.rlim_cur - std::min(kKept, files.rlim_cur / 4 * 3);
  if (std::cmp_greater_equal(room, wanted)) return wanted;
  spdlog::warn("allowing only {} connections, as the limit of open files is {}",
               room, files.rlim_cur);
  return static_cast<int>(room);
}

class RunningServer final : public Server {
 public:
  RunningServer(std::shared_ptr<Store> store, const ServerOptions& options)
      : store_(std::move(store)),
        options_(options),
        slots_(options.threads, options.queue_length),
        quick_slots_(options.threads, options.queue_length),
        index_waits_(options.threads + options.queue_length,
                     /*queue_length=*/0),
        write_slots_(kWritesAtOnce, options.queue_length),
        metrics_(std::make_shared<Metrics>(*store_, slots_, quick_slots_,
                                           *options.write_health)),
        leases_(options.lease_term, options.limits.client_pins,
                metrics_->leases()) {}

  ~RunningServer() override {
    ingest_.reset();
    retention_.reset();
    if (grpc_ == nullptr) return;
    grpc_->GetHealthCheckService()->Shutdown();
    if (rdma_ != nullptr) rdma_->Stop();
    grpc_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  absl::Status Start() {
    AG_ASSIGN_OR_RETURN(endpoint_, options_.access.ResolveListenAddress(
                                       "--listen", options_.listen));
    AG_RETURN_IF_ERROR(
        At("--pool-size", CheckRoomForPool(options_.pool_bytes)));
    AG_ASSIGN_OR_RETURN(
        pool_, At("--pool-size", BlockPool::Create(options_.pool_bytes)));
    AG_ASSIGN_OR_RETURN(
        hub_, SharedMemoryHub::Start(options_.pool_bytes,
                                     metrics_->shared_memory_sessions()));
    if (options_.rdma != nullptr) {
      AG_ASSIGN_OR_RETURN(rdma_,
                          At("--rdma", RdmaHost::Start(options_.rdma, *store_,
                                                       metrics_->registry())));
    }
    service_ = std::make_unique<GraphService>(GraphService::Parts{
        *store_, *pool_, *hub_, slots_, quick_slots_, index_waits_,
        write_slots_, leases_, *metrics_, options_.access, options_.limits,
        options_.path, rdma_.get()});
    AG_RETURN_IF_ERROR(ServeGrpc());
    AG_ASSIGN_OR_RETURN(
        retention_,
        At("--retain", Retention::Start(*store_, options_.retention)));
    AG_ASSIGN_OR_RETURN(
        ingest_, Ingest::Start(*store_, metrics_->registry(), options_.ingest,
                               options_.access.insecure()));
    return absl::OkStatus();
  }

  size_t threads() const override { return options_.threads; }
  std::string address() const override { return endpoint_.ToString(); }
  std::shared_ptr<prometheus::Collectable> metrics() const override {
    return metrics_;
  }
  const Ingest& ingest() const override { return *ingest_; }

 private:
  absl::Status ServeGrpc() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // With gRPC's default, a second daemon on this port would start without an
    // error and take a share of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // A host that dies closes no connection, so without pings its calls would
    // never end.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                               kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               options_.limits.client_calls);
    builder.AddChannelArgument(
        GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
        AffordableConnections(options_.limits.connections));
    // These timeouts free the connections of clients that make no calls.
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                               kHandshakeMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS,
                               kIdleMilliseconds);
    builder.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
    builder.SetMaxSendMessageSize(v1::LIMIT_MESSAGE_BYTES);
    // Each call has a thread. Past this many, gRPC answers RESOURCE_EXHAUSTED.
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
        static_cast<int>(3 * options_.threads + kWritesAtOnce +
                         4 * options_.queue_length + kSendingThreads +
                         (rdma_ ? RdmaHost::kMaxConnections : 0))));
    std::vector<decltype(LimitReflection())> interceptors;
    interceptors.push_back(LimitReflection());
    builder.experimental().SetInterceptorCreators(std::move(interceptors));
    builder.RegisterService(service_.get());
    int port = 0;
    builder.AddListeningPort(endpoint_.ToString(),
                             options_.access.credentials(), &port);
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) return CannotListen("--listen", endpoint_);
    endpoint_.port = port;
    ReportHealth(*grpc_->GetHealthCheckService());
    return absl::OkStatus();
  }

  void ReportHealth(grpc::HealthCheckServiceInterface& health) {
    health.SetServingStatus(v1::GraphService::service_full_name(), true);
    health.SetServingStatus(kWritesHealthName,
                            options_.write_health->writable());
    options_.write_health->OnStopped(on_writes_stopped_, [&health] {
      health.SetServingStatus(kWritesHealthName, false);
    });
  }

  const std::shared_ptr<Store> store_;
  const ServerOptions options_;
  Endpoint endpoint_;

  WorkSlots slots_;
  WorkSlots quick_slots_;
  WorkSlots index_waits_;
  WorkSlots write_slots_;
  const std::shared_ptr<Metrics> metrics_;
  Leases leases_;
  std::unique_ptr<BlockPool> pool_;
  std::unique_ptr<SharedMemoryHub> hub_;
  std::unique_ptr<RdmaHost> rdma_;
  std::unique_ptr<GraphService> service_;
  std::unique_ptr<grpc::Server> grpc_;
  WriteHealth::Subscription on_writes_stopped_;
  std::unique_ptr<Retention> retention_;
  std::unique_ptr<Ingest> ingest_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    std::shared_ptr<Store> store, const ServerOptions& options) {
  ServerOptions resolved = options;
  if (resolved.threads == 0) {
    resolved.threads = AvailableCores();
    if (store->Pin()->base().on_disk()) resolved.threads *= 2;
  }
  if (resolved.pool_bytes == 0) resolved.pool_bytes = DefaultPoolBytes();
  if (!store->live()) resolved.write_health->MarkStopped();
  auto server = std::make_unique<RunningServer>(std::move(store), resolved);
  AG_RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace aethergraph
