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

// Sets clients up to read a store's resident feature tables by RDMA. The device
// serves the reads themselves, without this process. Thread-safe.
class RdmaHost {
 public:
  static constexpr size_t kMaxConnections = 1024;

  // Registers the tables with the device. `store` and `registry` must outlive
  // the host.
  static absl::StatusOr<std::unique_ptr<RdmaHost>> Start(
      std::shared_ptr<const Device> device, const Store& store,
      prometheus::Registry& registry);

  // Registers any new rows, and returns where clients can read each table.
  v1::RdmaTables Tables();

  // Connects a new queue pair to the client's, and calls `answer` to send the
  // client our end. Then keeps the pair open, and blocks, until `gone` returns
  // true or Stop is called.
  absl::Status Serve(const v1::RdmaEndpoint& client,
                     absl::FunctionRef<void(const v1::RdmaConnection&)> answer,
                     Cancelled gone);

  // Makes every call of Serve return.
  void Stop() { stop_.request_stop(); }

 private:
  RdmaHost(std::shared_ptr<const Device> device, const Store& store,
           prometheus::Registry& registry);

  absl::Status Advertise(v1::RdmaTables& tables);

  const std::shared_ptr<const Device> device_;
  const Store& store_;
  const uint64_t instance_;  // A random id, by which clients notice a restart.
  TableExport export_;
  prometheus::Gauge& connections_gauge_;
  prometheus::Gauge& registered_gauge_;
  std::atomic<size_t> connections_ = 0;
  // Whether the last registration failed. It keeps a warning from repeating.
  std::atomic<bool> incomplete_ = false;
  std::stop_source stop_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_RDMA_HOST_H_
