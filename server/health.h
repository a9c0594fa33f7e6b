#ifndef AETHERGRAPH_SERVER_HEALTH_H_
#define AETHERGRAPH_SERVER_HEALTH_H_

#include <atomic>
#include <functional>
#include <vector>

#include "engine/base/mutex.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace aethergraph {

// Records whether the daemon serves reads and whether it takes writes, for its
// probes and metrics. Thread-safe.
class Health final : public prometheus::Collectable {
 public:
  bool ready() const { return ready_ && !expired_; }
  bool writable() const { return leading_ && !stopped_ && !expired_; }
  bool stopped() const { return stopped_; }

  // Records that the graph is read-only, or that its writer has failed. That
  // lasts until the daemon restarts. Reads go on.
  void MarkStopped();

  // Records whether the daemon is a primary, and whether its graph is current.
  void SetRole(bool leading, bool ready);

  // Records whether the daemon's certificate has expired. While it has, no
  // client can connect, so the daemon is neither ready nor writable.
  void SetCertificateExpired(bool expired);

  // Has `listener` called now and after each change, until another takes its
  // place. It may run under the writer's lock, so it must not call the store.
  void Listen(std::function<void()> listener);

  // Returns the gauge store_writable.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  void Notify();

  std::atomic<bool> stopped_ = false;
  std::atomic<bool> leading_ = true;
  std::atomic<bool> ready_ = true;
  std::atomic<bool> expired_ = false;
  Mutex mutex_;
  std::function<void()> listener_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_HEALTH_H_
