#ifndef AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_
#define AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_

#include <string>
#include <vector>

#include "prometheus/metric_family.h"

namespace aethergraph {

// Returns the present values of this process's counters and latencies.
std::vector<prometheus::MetricFamily> ProcessMetrics();

// Writes the metrics in Prometheus's text format.
std::string ToText(const std::vector<prometheus::MetricFamily>& metrics);

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_
