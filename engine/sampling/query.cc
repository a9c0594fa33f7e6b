#include "engine/sampling/query.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::Status CheckFanouts(const std::vector<std::vector<int64_t>>& fanouts,
                          const Schema& schema) {
  if (fanouts.size() != 1 && fanouts.size() != schema.edge_types.size()) {
    return Invalid("there are fanouts for ", fanouts.size(),
                   " edge types, but the graph has ", schema.edge_types.size());
  }
  for (size_t type = 0; type < fanouts.size(); ++type) {
    const std::vector<int64_t>& hops = fanouts[type];
    if (hops.size() > kMaxHops) {
      return OverLimit(hops.size(), " hops are over the limit of ", kMaxHops);
    }
    if (hops.size() != fanouts[0].size()) {
      return Invalid("edge type ", Quote(schema.edge_types[0].name), " has ",
                     fanouts[0].size(), " hops but ",
                     Quote(schema.edge_types[type].name), " has ", hops.size());
    }
    for (const int64_t fanout : hops) {
      if (fanout >= kAllNeighbors) continue;
      return Invalid("fanout ", fanout,
                     " is not valid: give a count, or -1 for all neighbors");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAttribute(const std::string& name, const Schema& schema,
                            uint32_t seed_type) {
  const auto has_it = [&](const TypeInfo& type) {
    return type.Find(name).has_value();
  };
  if (std::ranges::any_of(schema.edge_types, has_it) ||
      std::ranges::any_of(schema.node_types, has_it)) {
    return absl::OkStatus();
  }
  return schema.node_types[seed_type].Require(name).status();
}

}  // namespace

absl::Status SamplingOptions::Check(const Schema& schema) const {
  AG_RETURN_IF_ERROR(schema.Check({Kind::kNode, seed_type}));
  AG_RETURN_IF_ERROR(CheckFanouts(fanouts, schema));
  if (!attributes) return absl::OkStatus();
  if (attributes->size() > kMaxAttributes) {
    return OverLimit("a request names at most ", kMaxAttributes, " attributes");
  }
  for (const std::string& name : *attributes) {
    AG_RETURN_IF_ERROR(CheckAttribute(name, schema, seed_type));
  }
  return absl::OkStatus();
}

bool SamplingOptions::Gathers(std::string_view attribute) const {
  return !attributes || std::ranges::contains(*attributes, attribute);
}

}  // namespace aethergraph
