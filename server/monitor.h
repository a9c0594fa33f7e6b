#ifndef AETHERGRAPH_SERVER_MONITOR_H_
#define AETHERGRAPH_SERVER_MONITOR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/endpoint.h"
#include "prometheus/collectable.h"
#include "prometheus/exposer.h"
#include "prometheus/registry.h"

namespace aethergraph {

// The HTTP port for Prometheus and for probes. It opens before the graph does,
// so that a long recovery looks alive but not ready.
class Monitor {
 public:
  // Answers /livez, and /metrics with none.
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(
      const Endpoint& endpoint);

  // Also answers /readyz from now on. The metrics' source outlives this.
  void Ready(const std::shared_ptr<prometheus::Collectable>& metrics);

  std::string address() const { return endpoint_.ToString(); }

 private:
  explicit Monitor(Endpoint endpoint);

  const std::shared_ptr<prometheus::Registry> nothing_ =
      std::make_shared<prometheus::Registry>();
  Endpoint endpoint_;
  prometheus::Exposer exposer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_MONITOR_H_
