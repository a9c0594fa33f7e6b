#include "server/health.h"

#include <new>

#include "prometheus/gauge.h"
#include "prometheus/registry.h"
#include "telemetry/metric_family.h"

namespace aethergraph {

void WriteHealth::OnStopped(Subscription& subscription,
                            std::function<void()> callback) const {
  subscription.emplace(stopped_.get_token(), [callback = std::move(callback)] {
    try {
      callback();
    } catch (const std::bad_alloc&) {
      return;  // Lack of memory may be why writes stopped. Reads must go on.
    }
  });
}

std::vector<prometheus::MetricFamily> WriteHealth::Collect() const {
  prometheus::Registry registry;
  Register(prometheus::BuildGauge(), registry, "store_writable",
           "1 while the daemon takes writes, and otherwise 0")
      .Add({})
      .Set(writable() ? 1 : 0);
  return registry.Collect();
}

}  // namespace aethergraph
