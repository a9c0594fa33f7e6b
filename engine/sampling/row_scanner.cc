#include "engine/sampling/row_scanner.h"

#include <algorithm>
#include <numeric>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/sampling/weighted_draw.h"

namespace aethergraph {

absl::Status RowScanner::Choose(const Frontier& frontier, DrawPlan plan,
                                const OrderedEdges& index, uint32_t node_index,
                                ChosenEdges& out) {
  AG_RETURN_IF_ERROR(FindEligible(frontier, index, node_index,
                                  frontier.MaxEligible(plan.fanout)));
  const Row row = {0, eligible_.size()};
  // This draw may replace one that hit an excluded edge, so it needs random
  // numbers that are independent of that one.
  plan.random_seed = Substream(~plan.random_seed, node_index);
  uint64_t count = plan.Take(row.degree);
  if (count == 0) return absl::OkStatus();
  const size_t begin = out.size();
  AG_RETURN_IF_ERROR(frontier.check_edge_count(ByteCount{begin} + count));
  AG_RETURN_IF_ERROR(out.Resize(begin + count));
  const DrawOutput output = {&out.ids[begin], &out.owners[begin],
                             frontier.first_owner + node_index};
  if (const std::optional<ColumnId>& weight = frontier.order.weight) {
    AG_ASSIGN_OR_RETURN(
        const std::span<const double> weights,
        values_.Weights(frontier.snapshot, *weight, eligible_.span()));
    AG_RETURN_IF_ERROR(sums_.Resize(weights.size() + 1));
    WeightScale::Of(weights).Sum(weights, sums_.data());
    AG_ASSIGN_OR_RETURN(
        count, DrawWeighted({&row, 1}, sums_.data(), PatchedRows(), plan,
                            output, draw_memory_));
  } else {
    AG_RETURN_IF_ERROR(Draw({&row, 1}, plan, output, draw_memory_));
  }
  out.Truncate(begin + count);
  for (size_t i = begin; i < out.size(); ++i) {
    const RowEdge& edge = eligible_[out.ids[i]];
    out.neighbors[i] = edge.neighbor;
    out.ids[i] = edge.id;
  }
  return absl::OkStatus();
}

absl::Status RowScanner::FindEligible(const Frontier& frontier,
                                      const OrderedEdges& index,
                                      uint32_t node_index,
                                      uint64_t max_eligible) {
  // If the index has the row in time order, only its latest `reach` edges are
  // read, and `reach` grows until enough of them are eligible.
  const bool searchable =
      frontier.order.time && index.covers == OrderedEdges::Covers::kEverything;
  AG_ASSIGN_OR_RETURN(const Adjacency edges,
                      searchable
                          ? index.edges
                          : frontier.snapshot.Edges(frontier.order.type,
                                                    frontier.order.direction));
  for (uint64_t reach = max_eligible;; reach *= 4) {
    Row row;
    AG_RETURN_IF_ERROR(
        edges.Locate({&frontier.nodes[node_index], 1}, &row, live_));
    if (searchable) {
      AG_RETURN_IF_ERROR(NarrowByTime(edges, index.times,
                                      frontier.time_ranges.subspan(node_index),
                                      {&row, 1}, live_));
      row = row.Last(reach);
    }
    AG_RETURN_IF_ERROR(ids_.Resize(row.degree));
    AG_RETURN_IF_ERROR(neighbors_.Resize(row.degree));
    std::ranges::iota(ids_.span(), row.first);
    AG_RETURN_IF_ERROR(edges.Resolve(ids_.span(), neighbors_.data(), live_));
    AG_RETURN_IF_ERROR(Filter(frontier, node_index));
    if (!searchable || row.degree < reach || eligible_.size() >= max_eligible) {
      break;
    }
  }
  const std::span<RowEdge> all = eligible_.span();
  const std::span latest =
      all.last(std::min<uint64_t>(all.size(), max_eligible));
  if (frontier.order.time && !searchable) {
    std::ranges::nth_element(all, latest.begin());
    std::ranges::sort(latest);
  }
  if (latest.size() < all.size()) std::ranges::copy(latest, all.begin());
  eligible_.Truncate(latest.size());
  return absl::OkStatus();
}

absl::Status RowScanner::Filter(const Frontier& frontier, uint32_t node_index) {
  AG_RETURN_IF_ERROR(eligible_.Resize(ids_.size()));
  for (size_t i = 0; i < ids_.size(); ++i) {
    eligible_[i] = {.id = ids_[i], .neighbor = neighbors_[i]};
  }
  TimeRange range;
  if (const std::optional<ColumnId>& time = frontier.order.time) {
    range = frontier.time_ranges[node_index];
    AG_RETURN_IF_ERROR(
        values_.SetTimes(frontier.snapshot, *time, eligible_.span()));
  }
  const NodeId node = frontier.nodes[node_index];
  const bool excludes = frontier.excluded.AnyStartsAt(node);
  size_t count = 0;
  for (const RowEdge edge : eligible_.span()) {
    if (excludes && frontier.excluded.Contains(node, edge.neighbor)) continue;
    eligible_[count] = edge;
    count += range.Contains(edge.time) ? 1 : 0;
  }
  eligible_.Truncate(count);
  return absl::OkStatus();
}

}  // namespace aethergraph
