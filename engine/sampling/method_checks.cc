#include "engine/sampling/method_checks.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Checks that the metapath joins up, and joins the same node types as `type`.
absl::Status CheckWalkPath(std::span<const int64_t> path, uint32_t type,
                           Direction direction, const Schema& schema) {
  if (path.size() > kMaxHops) {
    return OverLimit("a metapath has at most ", kMaxHops, " edge types");
  }
  AG_RETURN_IF_ERROR(CheckIds(path, schema.edge_types.size(), "edge type"));
  uint32_t reached = schema.edge_types[type].row_type(direction);
  for (const int64_t step : path) {
    if (schema.edge_types[step].row_type(direction) != reached) {
      return Invalid("its metapath cannot follow ",
                     schema.Label({Kind::kEdge, static_cast<uint32_t>(step)}),
                     direction == Direction::kIn ? " backwards" : "", " from ",
                     schema.Label({Kind::kNode, reached}));
    }
    reached = schema.edge_types[step].neighbor_type(direction);
  }
  const uint32_t wanted = schema.edge_types[type].neighbor_type(direction);
  if (path.empty() || reached == wanted) return absl::OkStatus();
  return Invalid("its metapath must end at ",
                 schema.Label({Kind::kNode, wanted}), ", not at ",
                 schema.Label({Kind::kNode, reached}));
}

absl::Status CheckPinsage(const SamplingOptions& options,
                          const Schema& schema) {
  if (options.replace || (options.time && options.time->latest) ||
      options.subgraph != Subgraph::kDirectional) {
    return Invalid(
        "the method pinsage needs a directional subgraph, and takes neither "
        "replacement nor the latest edges");
  }
  if (!options.walks) return absl::OkStatus();
  const WalkOptions& walks = *options.walks;
  if (walks.count == 0 || walks.length == 0) {
    return Invalid("the number of walks and their length must be positive");
  }
  if (uint64_t{walks.count} * walks.length > kMaxVisits) {
    return OverLimit("the number of walks times their length is at most ",
                     kMaxVisits);
  }
  if (!(walks.stop_probability >= 0 && walks.stop_probability <= 1)) {
    return Invalid("the stop probability must be from 0 to 1, not ",
                   walks.stop_probability);
  }
  if (walks.metapaths.size() > schema.edge_types.size()) {
    return Invalid("there are metapaths for ", walks.metapaths.size(),
                   " edge types, but the graph has ", schema.edge_types.size());
  }
  for (uint32_t type = 0; type < walks.metapaths.size(); ++type) {
    AG_RETURN_IF_ERROR(At(
        schema.Label({Kind::kEdge, type}),
        CheckWalkPath(walks.metapaths[type], type, options.direction, schema)));
  }
  return absl::OkStatus();
}

absl::Status CheckHgt(const SamplingOptions& options, const Schema& schema) {
  if (options.subgraph != Subgraph::kInduced || options.has_trees() ||
      options.replace || options.weight_attribute) {
    return Invalid(
        "the method hgt needs an induced subgraph that is not disjoint, and "
        "takes no times, weights or replacement");
  }
  const auto& counts = options.node_counts;
  if (counts.empty() || counts.size() > schema.node_types.size()) {
    return Invalid("the method hgt has numbers of samples for ", counts.size(),
                   " node types, but the graph has ", schema.node_types.size());
  }
  for (uint32_t type = 0; type < counts.size(); ++type) {
    if (counts[type].empty()) continue;
    if (counts[type].size() != options.hops()) {
      return Invalid(schema.Label({Kind::kNode, type}),
                     " has numbers of samples for ", counts[type].size(),
                     " hops, but there are ", options.hops());
    }
    if (const int64_t least = std::ranges::min(counts[type]); least < -1) {
      return Invalid("the number of samples ", least,
                     " is not valid: give a count, or -1 for all");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckMethod(const SamplingOptions& options, const Schema& schema) {
  if (options.walks && options.method != Method::kPinsage) {
    return Invalid("only the method pinsage takes options for walks");
  }
  if (!options.node_counts.empty() && options.method != Method::kHgt) {
    return Invalid("only the method hgt takes numbers of samples");
  }
  if (options.method == Method::kPinsage) return CheckPinsage(options, schema);
  if (options.method == Method::kHgt) return CheckHgt(options, schema);
  if (options.method == Method::kLabor &&
      (options.replace || options.weight_attribute)) {
    return Invalid("the method labor draws without replacement or weights");
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
