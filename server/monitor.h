#ifndef AETHERGRAPH_SERVER_MONITOR_H_
#define AETHERGRAPH_SERVER_MONITOR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/os/endpoint.h"
#include "prometheus/collectable.h"
#include "server/health.h"

namespace aethergraph {

// Serves the HTTP port for Prometheus and for probes. The port opens before the
// graph does, so that a daemon in a long recovery looks alive but not ready.
class Monitor {
 public:
  // Starts to answer /livez, and /metrics with an empty page.
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(
      const Endpoint& endpoint);
  virtual ~Monitor() = default;

  // Starts to serve `metrics`, and to answer /readyz and /writez. What the
  // metrics read must outlive the monitor.
  virtual void Ready(std::shared_ptr<prometheus::Collectable> metrics,
                     std::shared_ptr<Health> health) = 0;

  // The HOST:PORT that is bound.
  virtual std::string address() const = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_MONITOR_H_
