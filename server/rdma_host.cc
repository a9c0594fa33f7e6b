#include "server/rdma_host.h"

#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "engine/base/random.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "rdma/queue_pair.h"
#include "spdlog/spdlog.h"
#include "telemetry/metric_family.h"

namespace aethergraph {

RdmaHost::RdmaHost(std::shared_ptr<const Device> device, const Store& store,
                   prometheus::Registry& registry)
    : device_(std::move(device)),
      store_(store),
      instance_(Unpredictable()),
      export_(*device_),
      connections_gauge_(RegisterGauge(registry, "rdma_connections",
                                       "Queue pairs of clients")),
      registered_gauge_(
          RegisterGauge(registry, "rdma_registered_bytes",
                        "Memory that counts as locked for clients to read")) {}

absl::StatusOr<std::unique_ptr<RdmaHost>> RdmaHost::Start(
    std::shared_ptr<const Device> device, const Store& store,
    prometheus::Registry& registry) {
  auto host =
      absl::WrapUnique(new RdmaHost(std::move(device), store, registry));
  v1::RdmaTables tables;
  AG_RETURN_IF_ERROR(host->Advertise(tables));
  spdlog::info("rdma: {} attributes, in {} MiB, on {}", tables.tables_size(),
               host->export_.registered_bytes() >> 20,
               host->device_->ToString());
  return host;
}

absl::Status RdmaHost::Advertise(v1::RdmaTables& tables) {
  tables.set_instance(instance_);
  absl::Status status = export_.Advertise(*store_.Pin(), tables);
  registered_gauge_.Set(static_cast<double>(export_.registered_bytes()));
  return status;
}

v1::RdmaTables RdmaHost::Tables() {
  v1::RdmaTables tables;
  const absl::Status status = Advertise(tables);
  if (!incomplete_.exchange(!status.ok()) && !status.ok()) {
    spdlog::warn("rdma: clients will fetch some rows by gRPC: {}",
                 status.message());
  }
  return tables;
}

absl::Status RdmaHost::Serve(
    const v1::RdmaEndpoint& client,
    absl::FunctionRef<void(const v1::RdmaConnection&)> answer, Cancelled gone) {
  const bool too_many = ++connections_ > kMaxConnections;
  connections_gauge_.Increment();
  const absl::Cleanup uncount = [&] {
    --connections_;
    connections_gauge_.Decrement();
  };
  if (too_many) {
    return OverLimit("a daemon has at most ", kMaxConnections,
                     " RDMA connections");
  }
  AG_ASSIGN_OR_RETURN(const std::unique_ptr<QueuePair> pair,
                      QueuePair::Create(*device_, QueuePair::Role::kIsRead));
  AG_RETURN_IF_ERROR(pair->Connect(client));
  v1::RdmaConnection connection;
  connection.set_instance(instance_);
  *connection.mutable_endpoint() = pair->endpoint();
  answer(connection);
  while (!gone() &&
         SleepUnlessStopped(std::chrono::seconds(1), stop_.get_token())) {
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
