#ifndef AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_
#define AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_

#include <string>

#include "prometheus/gauge.h"
#include "prometheus/registry.h"

namespace aethergraph {

// Returns the family of metrics with our prefix and this name, and adds it to
// the registry if it is new.
auto& Register(auto builder, prometheus::Registry& registry,
               const std::string& name, const std::string& help) {
  return builder.Name("aethergraph_" + name).Help(help).Register(registry);
}

// Does the same for one gauge of such a family.
inline prometheus::Gauge& RegisterGauge(prometheus::Registry& registry,
                                        const std::string& name,
                                        const std::string& help,
                                        const prometheus::Labels& labels = {}) {
  return Register(prometheus::BuildGauge(), registry, name, help).Add(labels);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_
