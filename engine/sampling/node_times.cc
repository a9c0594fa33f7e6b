#include "engine/sampling/node_times.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/base/status.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

std::vector<EdgeOrder> NodeTimes::OrdersAt(const Schema& schema,
                                           const SamplingOptions& options,
                                           uint32_t node_type) {
  std::vector<EdgeOrder> orders;
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    const std::optional<ColumnId> time =
        options.TimeOf(schema, {Kind::kEdge, type});
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (time && schema.edge_types[type].row_type(direction) == node_type) {
        orders.push_back({type, direction, time});
      }
    }
  }
  return orders;
}

void NodeTimes::UseAttribute(const SamplingOptions& options) {
  column_ = options.TimeOf(snapshot_.schema(), {Kind::kNode, node_type_});
}

absl::Status NodeTimes::UseEdges(const SamplingOptions& options) {
  std::vector<Side> sides;
  for (const EdgeOrder& order :
       OrdersAt(snapshot_.schema(), options, node_type_)) {
    AG_ASSIGN_OR_RETURN(
        const Adjacency stored,
        snapshot_.EdgesEvenIfDerived(order.type, order.direction, cancelled_));
    const ColumnId time = order.time.value_or(ColumnId());
    if (!snapshot_.HasIndex(order.type, order.direction)) {
      const TypeInfo& info = snapshot_.schema()[time.type];
      sides.push_back(
          {stored, time, info.Find(kTimeAttribute) == time.attribute});
      continue;
    }
    AG_ASSIGN_OR_RETURN(const OrderedEdges by_time,
                        OrderedEdges::Of(snapshot_, order, cancelled_));
    const bool sorted = by_time.covers == OrderedEdges::Covers::kEverything;
    sides.push_back({sorted ? by_time.edges : stored, time, sorted});
  }
  sides_ = std::move(sides);
  return absl::OkStatus();
}

void NodeTimes::Read(std::span<const NodeId> nodes, std::span<int64_t> times) {
  // A caller that reads one node at a time polls for itself.
  if (nodes.size() > 1) status_.Update(CheckCancelled(cancelled_));
  if (column_) {
    return snapshot_.Gather(column_->type, column_->attribute, nodes,
                            std::as_writable_bytes(times));
  }
  std::ranges::fill(times, INT64_MAX);
  for (const Side& side : sides_) {
    if (status_.ok()) status_ = LowerTo(side, nodes, times);
  }
}

absl::Status NodeTimes::LowerTo(const Side& side, std::span<const NodeId> nodes,
                                std::span<int64_t> times) {
  AG_RETURN_IF_ERROR(rows_.Resize(nodes.size()));
  AG_RETURN_IF_ERROR(side.edges.Locate(nodes, rows_.data(), live_rows_));
  edges_.Truncate(0);
  for (Row& row : rows_.span()) {
    if (side.sorted) row.degree = std::min<uint64_t>(row.degree, 1);
    AG_RETURN_IF_ERROR(edges_.Resize(edges_.size() + row.degree));
    std::ranges::iota(edges_.span().last(row.degree), row.first);
  }
  AG_RETURN_IF_ERROR(neighbors_.Resize(edges_.size()));
  AG_RETURN_IF_ERROR(edge_times_.Resize(edges_.size()));
  AG_RETURN_IF_ERROR(
      side.edges.Resolve(edges_.span(), neighbors_.data(), live_rows_));
  snapshot_.Gather<uint64_t>(side.time.type, side.time.attribute, edges_.span(),
                             std::as_writable_bytes(edge_times_.span()));
  for (size_t i = 0, edge = 0; i < nodes.size(); ++i) {
    for (const size_t end = edge + rows_[i].degree; edge < end; ++edge) {
      times[i] = std::min(times[i], edge_times_[edge]);
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
