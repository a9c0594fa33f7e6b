#ifndef AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_
#define AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_

#include <string>
#include <vector>

#include "prometheus/metric_family.h"

namespace aethergraph {

// This process's counters and latencies, as of now.
std::vector<prometheus::MetricFamily> ProcessMetrics();

// In Prometheus's text format.
std::string ToText(const std::vector<prometheus::MetricFamily>& metrics);

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_PROCESS_METRICS_H_
