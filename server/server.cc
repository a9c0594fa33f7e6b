#include "server/server.h"

#include <chrono>
#include <exception>
#include <utility>

#include "engine/base/endpoint.h"
#include "engine/base/status.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "prometheus/exposer.h"
#include "server/graph_service.h"

namespace aethergraph {
namespace {

constexpr std::chrono::seconds kShutdownGrace{3};

constexpr int kKeepaliveMilliseconds = 60'000;

// So many can share a sync.
constexpr size_t kWritesAtOnce = 64;

// Beside those that work or queue, calls that are sending their replies.
constexpr size_t kSendingThreads = 256;

absl::StatusOr<Endpoint> AllowedEndpoint(std::string_view flag,
                                         const std::string& address,
                                         bool insecure) {
  AG_ASSIGN_OR_RETURN(Endpoint endpoint, At(flag, Endpoint::Resolve(address)));
  if (endpoint.loopback || insecure) return endpoint;
  return Invalid(flag, " ", address,
                 " is beyond loopback, where traffic would be neither "
                 "encrypted nor authenticated; pass --insecure to allow that");
}

class RunningServer final : public Server {
 public:
  RunningServer(std::shared_ptr<Store> store, const ServerOptions& options)
      : store_(std::move(store)),
        options_(options),
        slots_(options.threads, options.queue_length),
        write_slots_(kWritesAtOnce, options.queue_length),
        leases_(options.lease_term, metrics_.leases()) {}

  ~RunningServer() override {
    ingest_.reset();
    if (grpc_ == nullptr) return;
    grpc_->GetHealthCheckService()->Shutdown();
    if (rdma_ != nullptr) rdma_->Stop();
    grpc_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  absl::Status Start() {
    AG_ASSIGN_OR_RETURN(endpoint_, AllowedEndpoint("--listen", options_.listen,
                                                   options_.insecure));
    if (!options_.metrics.empty()) AG_RETURN_IF_ERROR(ServeMetrics());
    AG_ASSIGN_OR_RETURN(pool_, BlockPool::Create(options_.pool_bytes));
    AG_ASSIGN_OR_RETURN(
        hub_, SharedMemoryHub::Start(options_.pool_bytes,
                                     metrics_.shared_memory_sessions()));
    if (options_.rdma != nullptr) {
      AG_ASSIGN_OR_RETURN(rdma_,
                          At("--rdma", RdmaHost::Start(options_.rdma, *store_,
                                                       *metrics_.registry())));
    }
    service_ = std::make_unique<GraphService>(GraphService::Parts{
        *store_, *pool_, *hub_, slots_, write_slots_, leases_, metrics_,
        options_.max_reply_bytes, rdma_.get()});
    AG_RETURN_IF_ERROR(ServeGrpc());
    AG_ASSIGN_OR_RETURN(
        ingest_, Ingest::Start(*store_, *metrics_.registry(), options_.ingest,
                               options_.insecure));
    return absl::OkStatus();
  }

  size_t threads() const override { return options_.threads; }
  std::string address() const override { return endpoint_.ToString(); }
  std::string metrics_address() const override { return metrics_address_; }
  const Ingest& ingest() const override { return *ingest_; }

 private:
  absl::Status ServeMetrics() {
    AG_ASSIGN_OR_RETURN(
        Endpoint endpoint,
        AllowedEndpoint("--metrics", options_.metrics, options_.insecure));
    try {
      exposer_ = std::make_unique<prometheus::Exposer>(endpoint.ToString());
    } catch (const std::exception&) {
      return CannotListen("--metrics", endpoint);
    }
    exposer_->RegisterCollectable(metrics_.registry());
    exposer_->RegisterCollectable(disk_metrics_);
    endpoint.port = exposer_->GetListeningPorts().front();
    metrics_address_ = endpoint.ToString();
    return absl::OkStatus();
  }

  absl::Status ServeGrpc() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // With gRPC's default, a second daemon on this port would start without an
    // error and take a share of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // A host that dies closes no connection, so its calls would never end.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                               kKeepaliveMilliseconds);
    builder.SetMaxReceiveMessageSize(v1::LIMIT_MESSAGE_BYTES);
    builder.SetMaxSendMessageSize(v1::LIMIT_MESSAGE_BYTES);
    // Each call has a thread. Past this many, gRPC answers RESOURCE_EXHAUSTED.
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
        static_cast<int>(options_.threads + kWritesAtOnce +
                         2 * options_.queue_length + kSendingThreads +
                         (rdma_ ? RdmaHost::kMaxConnections : 0))));
    builder.RegisterService(service_.get());
    int port = 0;
    builder.AddListeningPort(endpoint_.ToString(),
                             grpc::InsecureServerCredentials(), &port);
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) return CannotListen("--listen", endpoint_);
    endpoint_.port = port;
    grpc_->GetHealthCheckService()->SetServingStatus(
        v1::GraphService::service_full_name(), true);
    return absl::OkStatus();
  }

  static absl::Status CannotListen(std::string_view flag,
                                   const Endpoint& endpoint) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", endpoint.ToString(),
                     ": the port is in use or the address is not this host's; "
                     "choose another with ",
                     flag));
  }

  const std::shared_ptr<Store> store_;
  const ServerOptions options_;
  Endpoint endpoint_;
  std::string metrics_address_;
  Metrics metrics_;
  const std::shared_ptr<DiskMetrics> disk_metrics_ =
      std::make_shared<DiskMetrics>(options_.disk);
  WorkSlots slots_;
  WorkSlots write_slots_;
  Leases leases_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::unique_ptr<BlockPool> pool_;
  std::unique_ptr<SharedMemoryHub> hub_;
  std::unique_ptr<RdmaHost> rdma_;
  std::unique_ptr<GraphService> service_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<Ingest> ingest_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    std::shared_ptr<Store> store, const ServerOptions& options) {
  ServerOptions settled = options;
  if (settled.threads == 0) {
    settled.threads = AvailableCores();
    if (store->Pin()->base().on_disk()) settled.threads *= 2;
  }
  auto server = std::make_unique<RunningServer>(std::move(store), settled);
  AG_RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace aethergraph
