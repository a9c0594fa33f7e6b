#include "telemetry/process_metrics.h"

#include "engine/base/counters.h"
#include "prometheus/counter.h"
#include "prometheus/histogram.h"
#include "prometheus/text_serializer.h"
#include "telemetry/metric_family.h"

namespace aethergraph {

std::vector<prometheus::MetricFamily> ProcessMetrics() {
  prometheus::Registry registry;
  Counter::ForEach([&](const Counter& counter) {
    Register(prometheus::BuildCounter(), registry, counter.name, counter.help)
        .Add({})
        .Increment(static_cast<double>(counter.value()));
  });
  Latency::ForEach([&](const Latency& latency) {
    Register(prometheus::BuildHistogram(), registry, latency.name, latency.help)
        .Add({}, std::vector(Latency::kBounds.begin(), Latency::kBounds.end()))
        .ObserveMultiple({latency.buckets().begin(), latency.buckets().end()},
                         latency.seconds());
  });
  return registry.Collect();
}

std::string ToText(const std::vector<prometheus::MetricFamily>& metrics) {
  return prometheus::TextSerializer().Serialize(metrics);
}

}  // namespace aethergraph
