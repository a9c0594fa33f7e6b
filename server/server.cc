#include "server/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "engine/base/guarded.h"
#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/os/endpoint.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "server/address_space.h"
#include "server/early_check.h"
#include "server/graph_service.h"
#include "server/reflection_limit.h"
#include "server/renewals.h"
#include "server/replication_service.h"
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
                                           *options.health)),
        leases_(options.lease_term, options.limits.client_pins,
                metrics_->leases()),
        callers_(options_.access, options.limits.client_calls.credential,
                 options.queue_length),
        renewals_({options_.access, options_.replication.peers,
                   options_.replication.etcd, callers_, *options_.health,
                   metrics_->registry()}) {}

  ~RunningServer() override {
    // The streams' last writes may need the cluster to pass over a dead member.
    if (role_ != nullptr) role_->Stop();
    cluster_.reset();
    if (options_.replication.feed) options_.replication.feed->StepDown();
    if (grpc_ == nullptr) return;
    options_.health->Listen(nullptr);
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
    AG_ASSIGN_OR_RETURN(
        role_, Role::Open({*store_, options_.path, options_.replication,
                           *options_.health, metrics_->registry(),
                           [this] { return StartStreams(); },
                           options_.ingest.on_fatal}));
    replication_ = std::make_unique<ReplicationService>(*role_, leases_,
                                                        callers_, *metrics_);
    service_ = std::make_unique<GraphService>(GraphService::Parts{
        *store_, *pool_, *hub_, slots_, quick_slots_, index_waits_,
        write_slots_, leases_, *metrics_, callers_, options_.limits,
        options_.path, rdma_.get(), *role_});
    AG_RETURN_IF_ERROR(ServeGrpc());
    // A follower starts these when it takes over, which is too late for a typo.
    if (!role_->standing().facts().leading) {
      AG_RETURN_IF_ERROR(At("--retain", Retention::Check(options_.retention)));
      AG_RETURN_IF_ERROR(
          Ingest::Check(options_.ingest, options_.access.insecure()));
    }
    AG_RETURN_IF_ERROR(role_->Start(address()));
    if (!options_.replication.cluster.empty()) {
      AG_ASSIGN_OR_RETURN(cluster_, At("--cluster", Cluster::Join(*role_)));
      replication_->set_cluster(cluster_);
    }
    return role_->AwaitFirstContact();
  }

  size_t threads() const override { return options_.threads; }
  std::string address() const override { return endpoint_.ToString(); }
  std::shared_ptr<prometheus::Collectable> metrics() const override {
    return metrics_;
  }
  std::map<std::string, std::string> ingest_addresses() const override {
    return ingest_addresses_.load();
  }

 private:
  // Starts the writers that only a primary runs.
  absl::StatusOr<std::shared_ptr<void>> StartStreams() {
    struct Streams {
      std::unique_ptr<Retention> retention;
      std::unique_ptr<Ingest> ingest;
    };
    auto streams = std::make_shared<Streams>();
    AG_ASSIGN_OR_RETURN(
        streams->retention,
        At("--retain", Retention::Start(*store_, options_.retention)));
    IngestOptions ingest = options_.ingest;
    // A primary that is deposed fails the streams' writes, and goes on.
    ingest.on_fatal = [this](const absl::Status& status) {
      if (role_->standing().facts().leading) options_.ingest.on_fatal(status);
    };
    AG_ASSIGN_OR_RETURN(streams->ingest,
                        Ingest::Start(*store_, metrics_->registry(), ingest,
                                      options_.access.insecure()));
    ingest_addresses_.store(streams->ingest->addresses());
    return streams;
  }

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
    builder.AddChannelArgument(
        GRPC_ARG_MAX_CONCURRENT_STREAMS,
        static_cast<int>(options_.limits.client_calls.connection));
    builder.AddChannelArgument(
        GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
        AffordableConnections(options_.limits.connections));
    // These timeouts free the connections of clients that make no calls.
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                               kHandshakeMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS,
                               kIdleMilliseconds);
    // A call may send this much before its token has been checked. gRPC's
    // probing of the bandwidth would let that window grow with each refusal.
    constexpr int kWindowBytes = 4 << 20;
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                               kWindowBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);
    builder.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
    builder.SetMaxSendMessageSize(v1::LIMIT_MESSAGE_BYTES);
    // Each call has a thread. Past this many, gRPC answers RESOURCE_EXHAUSTED.
    builder.SetResourceQuota(
        grpc::ResourceQuota().SetMaxThreads(static_cast<int>(
            3 * options_.threads + kWritesAtOnce + 4 * options_.queue_length +
            kSendingThreads + Limits().client_calls.credential +
            Feed::kMaxFollowers + (rdma_ ? RdmaHost::kMaxConnections : 0))));
    std::vector<decltype(LimitReflection())> interceptors;
    interceptors.push_back(LimitReflection());
    builder.experimental().SetInterceptorCreators(std::move(interceptors));
    builder.RegisterService(service_.get());
    builder.RegisterService(replication_.get());
    credentials_ = options_.access.MakeCredentials();
    if (options_.access.tokens() != nullptr) {
      credentials_->SetAuthMetadataProcessor(
          CheckTokensEarly(options_.access, *metrics_));
    }
    int port = 0;
    builder.AddListeningPort(endpoint_.ToString(), credentials_, &port);
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) return CannotListen("--listen", endpoint_);
    endpoint_.port = port;
    ReportHealth(*grpc_->GetHealthCheckService());
    return absl::OkStatus();
  }

  void ReportHealth(grpc::HealthCheckServiceInterface& service) const {
    options_.health->Listen([&service, &health = *options_.health] {
      service.SetServingStatus("", health.ready());
      service.SetServingStatus(v1::GraphService::service_full_name(),
                               health.ready());
      service.SetServingStatus(kWritesHealthName, health.writable());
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
  Callers callers_;
  Renewals renewals_;
  std::unique_ptr<BlockPool> pool_;
  std::unique_ptr<SharedMemoryHub> hub_;
  std::unique_ptr<RdmaHost> rdma_;
  Guarded<std::map<std::string, std::string>> ingest_addresses_;
  std::unique_ptr<Role> role_;
  std::shared_ptr<Cluster> cluster_;
  std::unique_ptr<ReplicationService> replication_;
  std::unique_ptr<GraphService> service_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::Server> grpc_;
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
  if (!store->live()) resolved.health->MarkStopped();
  auto server = std::make_unique<RunningServer>(std::move(store), resolved);
  AG_RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace aethergraph
