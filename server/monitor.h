#ifndef AETHERGRAPH_SERVER_MONITOR_H_
#define AETHERGRAPH_SERVER_MONITOR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/endpoint.h"
#include "prometheus/collectable.h"
#include "prometheus/exposer.h"
#include "prometheus/registry.h"
#include "server/health.h"

namespace aethergraph {

// Serves the HTTP port for Prometheus and for probes. The port opens before the
// graph does, so that a daemon in a long recovery looks alive but not ready.
class Monitor {
 public:
  // Starts to answer /livez, and /metrics with an empty page.
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(
      const Endpoint& endpoint);

  // Starts to serve `metrics`, to answer /readyz, and to answer /writez for as
  // long as the daemon takes writes. What the metrics read must outlive the
  // monitor.
  void Ready(const std::shared_ptr<prometheus::Collectable>& metrics,
             const std::shared_ptr<WriteHealth>& write_health);

  // The HOST:PORT that is bound.
  std::string address() const { return endpoint_.ToString(); }

 private:
  explicit Monitor(Endpoint endpoint);

  const std::shared_ptr<prometheus::Registry> empty_page_ =
      std::make_shared<prometheus::Registry>();
  Endpoint endpoint_;
  prometheus::Exposer exposer_;
  WriteHealth::Subscription on_writes_stopped_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_MONITOR_H_
