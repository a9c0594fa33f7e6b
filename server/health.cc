#include "server/health.h"

#include <new>
#include <utility>

#include "prometheus/gauge.h"
#include "prometheus/registry.h"
#include "telemetry/metric_family.h"

namespace aethergraph {

void Health::MarkStopped() {
  stopped_ = true;
  Notify();
}

void Health::SetRole(bool leading, bool ready) {
  const bool was_leading = leading_.exchange(leading);
  if (ready_.exchange(ready) != ready || was_leading != leading) Notify();
}

void Health::SetCertificateExpired(bool expired) {
  if (expired_.exchange(expired) != expired) Notify();
}

void Health::Listen(std::function<void()> listener) {
  MutexLock lock(mutex_);
  listener_ = std::move(listener);
  lock.unlock();
  Notify();
}

void Health::Notify() try {
  const MutexLock lock(mutex_);
  if (listener_) listener_();
} catch (const std::bad_alloc&) {
  return;  // Lack of memory may be why writes stopped. Reads must go on.
}

std::vector<prometheus::MetricFamily> Health::Collect() const {
  prometheus::Registry registry;
  RegisterGauge(registry, "store_writable",
                "1 while the daemon takes writes, and otherwise 0")
      .Set(writable() ? 1 : 0);
  return registry.Collect();
}

}  // namespace aethergraph
