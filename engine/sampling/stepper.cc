#include "engine/sampling/stepper.h"

#include <algorithm>

#include "engine/base/status.h"
#include "engine/sampling/query.h"

namespace aethergraph {

absl::Status CheckMetapath(const Schema& schema,
                           std::span<const int64_t> edge_types,
                           Direction direction, uint64_t steps,
                           std::span<const int64_t> starts) {
  if (edge_types.empty()) return Invalid("the metapath has no edge type");
  if (edge_types.size() > kMaxHops) {
    return OverLimit("a metapath has at most ", kMaxHops, " edge types");
  }
  AG_RETURN_IF_ERROR(
      CheckIds(edge_types, schema.edge_types.size(), "edge type"));
  const auto type_of = [&](uint64_t step) {
    return static_cast<uint32_t>(edge_types[step % edge_types.size()]);
  };
  for (uint64_t step = 1; step < steps && step <= edge_types.size(); ++step) {
    const uint32_t reached =
        schema.edge_types[type_of(step - 1)].neighbor_type(direction);
    if (schema.edge_types[type_of(step)].row_type(direction) == reached) {
      continue;
    }
    return Invalid("step ", step, " reaches ",
                   schema.Label({Kind::kNode, reached}),
                   ", from which the next step cannot follow ",
                   schema.Label({Kind::kEdge, type_of(step)}),
                   ": give a metapath whose edge types join up");
  }
  const uint32_t first = schema.edge_types[type_of(0)].row_type(direction);
  return CheckIds(starts, schema.node_types[first].count, "node");
}

absl::Status Stepper::Step(const From& from, const DrawPlan& plan,
                           const ReadContext& context) {
  AG_RETURN_IF_ERROR(CheckCancelled(context.cancelled));
  chosen_.Truncate(0);
  const auto check_edge_count = [&](ByteCount count) {
    return context.CheckReplySize(count * sizeof(int64_t));
  };
  return chooser_.Choose({.snapshot = from.snapshot,
                          .order = from.order,
                          .nodes = from.nodes,
                          .first_owner = 0,
                          .time_ranges = from.time_ranges,
                          .latest_only = from.latest_only,
                          .excluded = none_excluded_,
                          .check_edge_count = check_edge_count,
                          .cancelled = context.cancelled},
                         plan, chosen_);
}

absl::StatusOr<std::span<RowEdge>> Stepper::AsRowEdges() {
  AG_RETURN_IF_ERROR(row_edges_.Resize(chosen_.size()));
  for (size_t i = 0; i < chosen_.size(); ++i) {
    row_edges_[i] = {.id = chosen_.ids[i], .neighbor = chosen_.neighbors[i]};
  }
  return row_edges_.span();
}

}  // namespace aethergraph
