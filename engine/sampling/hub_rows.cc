#include "engine/sampling/hub_rows.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "engine/graph/edge_scan.h"
#include "engine/graph/time_search.h"
#include "engine/memory/process_budget.h"
#include "engine/sampling/tagged_position.h"

namespace aethergraph {

void HubRows::Reset() {
  summed_.clear();
  node_indexes_.clear();
  if (base_sums_bytes_ > kMaxBaseSumsBytes && base_sums_.size() > 1) {
    base_sums_.clear();
    base_sums_bytes_ = 0;
  }
}

bool HubRows::Add(const Frontier& frontier, const OrderedEdges& index,
                  ColumnId weight, const Adjacency& live, const LiveRow& row,
                  uint32_t node_index) {
  const Snapshot& snapshot = frontier.snapshot;
  const NodeId node = frontier.nodes[node_index];
  const auto add_if_fits = [&](WeightScale scale,
                               std::span<const uint64_t> sums, bool overflow) {
    const SummedRow summed(
        {snapshot, weight, live, row, scale, sums, overflow, values_});
    if (!summed.Fits()) return false;
    summed_.push_back(summed);
    node_indexes_.push_back(node_index);
    live_ = live;
    return true;
  };
  if (row.base.degree > 0 && index.derived != nullptr &&
      !index.derived->stale->Contains(node)) {
    if (add_if_fits(index.derived->ScaleOf(node),
                    {index.weight_sums() + row.base.first, row.base.degree + 1},
                    /*overflow=*/false)) {
      return true;
    }
    index.derived->stale->Add(node);
  }
  const RowKey key = {frontier.order.type, frontier.order.direction,
                      weight.attribute, node};
  if (const auto kept = base_sums_.find(key); kept != base_sums_.end()) {
    const auto& [version, first_epoch, scale, sums, overflow] = kept->second;
    if (version == snapshot.Version(weight) &&
        first_epoch <= snapshot.epoch() &&
        add_if_fits(scale, sums.As<uint64_t>(), overflow)) {
      return true;
    }
    base_sums_bytes_ -= kept->second.bytes();
    base_sums_.erase(kept);
  }
  // An error is left for the patching to report.
  absl::StatusOr<BaseSums> made = SumBase(snapshot, weight, live, row);
  if (!made.ok()) return false;
  const BaseSums& kept =
      base_sums_.emplace(key, *std::move(made)).first->second;
  base_sums_bytes_ += kept.bytes();
  return add_if_fits(kept.scale, kept.sums.As<uint64_t>(), kept.overflow);
}

absl::StatusOr<HubRows::BaseSums> HubRows::SumBase(const Snapshot& snapshot,
                                                   ColumnId weight,
                                                   const Adjacency& live,
                                                   const LiveRow& row) {
  // These are as large as the row, and so are not kept.
  Scratch<RowEdge> edges;
  EdgeValues values;
  const auto weights_of =
      [&](const LiveRow& of) -> absl::StatusOr<std::span<const double>> {
    AG_RETURN_IF_ERROR(edges.Resize(live.Degree(of)));
    RowEdge* next = edges.data();
    AG_RETURN_IF_ERROR(ForEachEdgeOfRow(
        live, of, [&](NodeId, uint64_t id) { *next++ = {.id = id}; }));
    if (std::ranges::contains(edges.span(), kNoEdgeId, &RowEdge::id)) {
      return absl::FailedPreconditionError("the base has edges without ids");
    }
    return values.Weights(snapshot, weight, edges.span());
  };
  AG_ASSIGN_OR_RETURN(const std::span<const double> current, weights_of(row));
  const WeightScale scale = WeightScale::Of(current);
  AG_ASSIGN_OR_RETURN(const std::span<const double> of_base,
                      weights_of({row.base}));
  AG_RETURN_IF_ERROR(CheckRoomToRead(row.base.degree * sizeof(uint64_t)));
  AG_ASSIGN_OR_RETURN(const Buffer sums,
                      AllocateFor<uint64_t>(row.base.degree + 1));
  scale.Sum(of_base, sums.As<uint64_t>().data());
  const bool overflow = std::ranges::max(sums.As<uint64_t>()) >> 63 != 0;
  // At an earlier epoch the row may have had weights too large for this scale,
  // whose sum wraps around.
  return BaseSums{snapshot.Version(weight), snapshot.epoch(), scale, sums,
                  overflow};
}

absl::Status HubRows::Locate(const Frontier& frontier,
                             const OrderedEdges& index, std::span<Row> rows) {
  if (summed_.empty()) return absl::OkStatus();
  std::vector<NodeId> nodes;
  std::vector<TimeRange> ranges;
  for (const uint32_t i : node_indexes_) {
    nodes.push_back(frontier.nodes[i]);
    if (frontier.order.time) ranges.push_back(frontier.time_ranges[i]);
  }
  located_.resize(nodes.size());
  AG_RETURN_IF_ERROR(live_.Locate(nodes, located_.data(), live_rows_));
  std::vector<Row> parts = located_;
  if (frontier.order.time) {
    AG_RETURN_IF_ERROR(
        NarrowByTime(live_, index.times, ranges, parts, live_rows_));
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const uint64_t rank = parts[i].first - located_[i].first;
    rows[node_indexes_[i]] = {TaggedPosition{RowKind::kHub, i, rank}.Encode(),
                              parts[i].degree};
  }
  return absl::OkStatus();
}

SummedRow HubRows::SumsOf(const Row& positions) const {
  const TaggedPosition first = TaggedPosition::Decode(positions.first);
  return summed_[first.row].Part({first.rank, positions.degree});
}

absl::Status HubRows::Resolve(std::span<uint64_t> positions,
                              NodeId* neighbors) const {
  for (uint64_t& position : positions) {
    const TaggedPosition parts = TaggedPosition::Decode(position);
    position = located_[parts.row].first + parts.rank;
  }
  return live_.Resolve(positions, neighbors, live_rows_);
}

}  // namespace aethergraph
