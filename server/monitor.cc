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
      // With this many threads, a few silent connections do not fail a probe.
      exposer_(std::vector<std::string>{"listening_ports", endpoint_.ToString(),
                                        "num_threads", "16",
                                        "request_timeout_ms", "2000"}) {
  endpoint_.port = exposer_.GetListeningPorts().front();
  exposer_.RegisterCollectable(empty_page_, "/livez");
  exposer_.RegisterCollectable(empty_page_, "/metrics");
}

void Monitor::Ready(const std::shared_ptr<prometheus::Collectable>& metrics,
                    const std::shared_ptr<WriteHealth>& write_health) {
  exposer_.RegisterCollectable(metrics, "/metrics");
  // An Exposer can neither withdraw a path nor choose a status code. Its only
  // way to fail a probe is to refuse every password, which answers 401.
  write_health->OnStopped(on_writes_stopped_, [this] {
    exposer_.RegisterAuth(
        [](const std::string&, const std::string&) { return false; },
        "this daemon takes no writes", "/writez");
  });
  exposer_.RegisterCollectable(write_health, "/writez");
  exposer_.RegisterCollectable(write_health, "/readyz");
}

}  // namespace aethergraph
