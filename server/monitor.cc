#include "server/monitor.h"

#include <exception>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"

namespace aethergraph {

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(
    const Endpoint& endpoint) {
  try {
    return absl::WrapUnique(new Monitor(endpoint));
  } catch (const std::exception&) {
    return CannotListen("--metrics", endpoint);
  }
}

Monitor::Monitor(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      // Enough threads that a few silent connections do not fail a probe.
      exposer_(std::vector<std::string>{"listening_ports", endpoint_.ToString(),
                                        "num_threads", "16",
                                        "request_timeout_ms", "2000"}) {
  endpoint_.port = exposer_.GetListeningPorts().front();
  exposer_.RegisterCollectable(nothing_, "/livez");
  exposer_.RegisterCollectable(nothing_, "/metrics");
}

void Monitor::Ready(const std::shared_ptr<prometheus::Collectable>& metrics) {
  exposer_.RegisterCollectable(metrics, "/metrics");
  exposer_.RegisterCollectable(nothing_, "/readyz");
}

}  // namespace aethergraph
