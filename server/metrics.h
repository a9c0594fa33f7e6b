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
#include "server/work_slots.h"

namespace aethergraph {

// What /metrics shows: the engine's counters, and what only a daemon has. The
// names are a promise to operators; docs/observing.md lists them. Thread-safe.
class Metrics final : public prometheus::Collectable {
 public:
  // Both outlive it.
  Metrics(const Store& store, const WorkSlots& slots);

  std::vector<prometheus::MetricFamily> Collect() const override;

  prometheus::Registry& registry() { return registry_; }
  prometheus::Gauge& shared_memory_sessions() { return sessions_; }
  prometheus::Gauge& leases() { return leases_; }

  void CountCall(const std::string& method, const absl::Status& status,
                 std::chrono::duration<double> time);
  void CountSent(uint64_t by_shared_memory, uint64_t by_tcp);

 private:
  const Store& store_;
  const WorkSlots& slots_;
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
