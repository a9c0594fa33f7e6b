#ifndef AETHERGRAPH_SERVER_METRICS_H_
#define AETHERGRAPH_SERVER_METRICS_H_

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/store/store.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "server/health.h"
#include "server/work_slots.h"

namespace aethergraph {

// Collects what /metrics shows: the engine's counters and the daemon's own. The
// names never change; docs/observing.md lists them. Thread-safe.
class Metrics final : public prometheus::Collectable {
 public:
  // The arguments must outlive this object.
  Metrics(const Store& store, const WorkSlots& slots,
          const WorkSlots& quick_slots, const Health& health);

  std::vector<prometheus::MetricFamily> Collect() const override;

  // Other parts of the daemon register their own metrics here.
  prometheus::Registry& registry() { return registry_; }
  prometheus::Gauge& shared_memory_sessions() { return sessions_; }
  prometheus::Gauge& leases() { return leases_; }

  // Counts a finished call, which took `time`.
  void CountCall(const std::string& method, const absl::Status& status,
                 std::chrono::duration<double> time);

  // Counts the bytes of a reply's arrays, by the transport that carries them.
  void CountSent(uint64_t by_shared_memory, uint64_t by_tcp);

 private:
  const Store& store_;
  const WorkSlots& slots_;
  const WorkSlots& quick_slots_;
  const Health& health_;
  mutable prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Family<prometheus::Histogram>& call_seconds_;
  prometheus::Family<prometheus::Counter>& sent_bytes_;
  prometheus::Counter& tcp_bytes_;
  prometheus::Counter& shm_bytes_;
  prometheus::Gauge& sessions_;
  prometheus::Gauge& leases_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_METRICS_H_
