#ifndef AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_
#define AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_

#include <string>

#include "prometheus/registry.h"

namespace aethergraph {

// The family of metrics with our prefix and this name, new or not.
auto& Register(auto builder, prometheus::Registry& registry,
               const std::string& name, const std::string& help) {
  return builder.Name("aethergraph_" + name).Help(help).Register(registry);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_TELEMETRY_METRIC_FAMILY_H_
