#ifndef AETHERGRAPH_SERVER_HEALTH_H_
#define AETHERGRAPH_SERVER_HEALTH_H_

#include <functional>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace aethergraph {

// Records whether the daemon takes writes, for its probes and metrics. Reads go
// on when writes have stopped, so this is separate from being ready. Once
// stopped, writes stay stopped until the daemon restarts. Thread-safe.
class WriteHealth final : public prometheus::Collectable {
 public:
  // A callback that stays registered until this is destroyed.
  using Subscription = std::optional<std::stop_callback<std::function<void()>>>;

  bool writable() const { return !stopped_.stop_requested(); }

  // Records that the graph is read-only, or that its writer has failed.
  void MarkStopped() { stopped_.request_stop(); }

  // Has `callback` called once when writes stop, or now if they have stopped.
  // It may run under the writer's lock, so it must not call the store.
  void OnStopped(Subscription& subscription,
                 std::function<void()> callback) const;

  // Returns the gauge store_writable.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  std::stop_source stopped_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_HEALTH_H_
