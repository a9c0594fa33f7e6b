#ifndef AETHERGRAPH_SERVER_METRICS_H_
#define AETHERGRAPH_SERVER_METRICS_H_

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/features/feature_disk.h"
#include "engine/sampling/batch.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace aethergraph {

// What /metrics shows. The names are a promise to operators, and are listed in
// docs/daemon.md. Thread-safe.
class Metrics {
 public:
  Metrics();

  const std::shared_ptr<prometheus::Registry>& registry() const {
    return registry_;
  }
  prometheus::Gauge& shared_memory_sessions() { return sessions_; }

  prometheus::Gauge& leases() { return leases_; }

  void CountCall(const std::string& method, const absl::Status& status,
                 std::chrono::duration<double> time);
  void CountWrite() { writes_.Increment(); }
  void CountSample(const Batch& batch);
  void CountSent(size_t bytes, bool shared);

 private:
  const std::shared_ptr<prometheus::Registry> registry_;
  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Family<prometheus::Histogram>& call_seconds_;
  prometheus::Counter& batches_;
  prometheus::Counter& nodes_;
  prometheus::Counter& edges_;
  prometheus::Family<prometheus::Counter>& sent_bytes_;
  prometheus::Counter& tcp_bytes_;
  prometheus::Counter& shm_bytes_;
  prometheus::Gauge& sessions_;
  prometheus::Counter& writes_;
  prometheus::Gauge& leases_;
};

// The counters that a FeatureDisk keeps itself, read at each scrape.
class DiskMetrics final : public prometheus::Collectable {
 public:
  explicit DiskMetrics(std::shared_ptr<const FeatureDisk> disk)
      : disk_(std::move(disk)) {}

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const std::shared_ptr<const FeatureDisk> disk_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_METRICS_H_
