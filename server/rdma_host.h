#ifndef AETHERGRAPH_SERVER_RDMA_HOST_H_
#define AETHERGRAPH_SERVER_RDMA_HOST_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/store/store.h"
#include "prometheus/gauge.h"
#include "prometheus/registry.h"
#include "rdma/table_export.h"

namespace aethergraph {

// Sets clients up to read a store's resident tables. The reads themselves never
// reach this process. Thread-safe.
class RdmaHost {
 public:
  static constexpr size_t kMaxConnections = 1024;

  // Registers the tables. The store and the registry outlive it.
  static absl::StatusOr<std::unique_ptr<RdmaHost>> Start(
      std::shared_ptr<const Device> device, const Store& store,
      prometheus::Registry& registry);

  v1::RdmaTables Tables();

  // Connects a queue pair to the client's, has `answer` send our end, and keeps
  // it until `gone` or Stop.
  absl::Status Serve(const v1::RdmaEndpoint& client,
                     absl::FunctionRef<void(const v1::RdmaConnection&)> answer,
                     Cancelled gone);
  void Stop() { stop_.request_stop(); }

 private:
  RdmaHost(std::shared_ptr<const Device> device, const Store& store,
           prometheus::Registry& registry);

  absl::Status Advertise(v1::RdmaTables& tables);

  const std::shared_ptr<const Device> device_;
  const Store& store_;
  const uint64_t instance_;
  TableExport export_;
  prometheus::Gauge& connections_gauge_;
  prometheus::Gauge& registered_gauge_;
  std::atomic<size_t> connections_ = 0;
  std::atomic<bool> incomplete_ = false;
  std::stop_source stop_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_RDMA_HOST_H_
