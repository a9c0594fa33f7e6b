#include "engine/sampling/row_scanner.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/graph/weights.h"
#include "engine/memory/numbers.h"
#include "engine/sampling/weighted_draw.h"

namespace aethergraph {

absl::Status RowScanner::Choose(const Hop& hop, const OrderedEdges& index,
                                uint32_t position, ChosenEdges& out) {
  AG_RETURN_IF_ERROR(FindEligible(hop, index, position));
  const Row row = {0, eligible_.size()};
  DrawPlan plan = hop.plan;
  // Apart from the stream of the draw that this may replace.
  plan.random_seed = Substream(~plan.random_seed, position);
  uint64_t count = plan.Take(row.degree);
  if (count == 0) return absl::OkStatus();
  const size_t begin = out.size();
  AG_RETURN_IF_ERROR(hop.admit(ByteCount{begin} + count));
  AG_RETURN_IF_ERROR(out.Resize(begin + count));
  const DrawOutput room = {&out.ids[begin], &out.owners[begin],
                           hop.first_owner + position};
  if (const std::optional<ColumnId>& weight = hop.order.weight) {
    AG_RETURN_IF_ERROR(SumEligibleWeights(hop.snapshot, *weight));
    AG_ASSIGN_OR_RETURN(
        count, DrawWeighted({&row, 1}, sums_.data(), plan, room, draw_memory_));
  } else {
    AG_RETURN_IF_ERROR(Draw({&row, 1}, plan, room, draw_memory_));
  }
  out.Truncate(begin + count);
  for (size_t i = begin; i < out.size(); ++i) {
    const Edge& edge = eligible_[out.ids[i]];
    out.neighbors[i] = edge.neighbor;
    out.ids[i] = edge.id;
  }
  return absl::OkStatus();
}

absl::Status RowScanner::FindEligible(const Hop& hop, const OrderedEdges& index,
                                      uint32_t position) {
  // Where the row can be searched, look back only as far as it takes.
  const bool search =
      hop.order.time && index.covers == OrderedEdges::Covers::kAllRows;
  AG_ASSIGN_OR_RETURN(
      const Adjacency edges,
      search ? index.edges
             : hop.snapshot.Edges(hop.order.type, hop.order.direction));
  for (uint64_t reach = hop.most();; reach *= 4) {
    Row row;
    AG_RETURN_IF_ERROR(edges.Locate({&hop.nodes[position], 1}, &row, live_));
    if (search) {
      AG_RETURN_IF_ERROR(NarrowByTime(edges, index.times,
                                      hop.ranges.subspan(position), reach,
                                      {&row, 1}, live_));
    }
    AG_RETURN_IF_ERROR(ids_.Resize(row.degree));
    AG_RETURN_IF_ERROR(neighbors_.Resize(row.degree));
    std::ranges::iota(ids_.span(), row.first);
    AG_RETURN_IF_ERROR(edges.Resolve(ids_.span(), neighbors_.data(), live_));
    AG_RETURN_IF_ERROR(Filter(hop, position));
    if (!search || row.degree < reach || eligible_.size() >= hop.most()) break;
  }
  if (eligible_.size() > hop.most()) {
    std::ranges::partial_sort(eligible_.span(),
                              eligible_.span().subspan(hop.most()).begin(),
                              std::greater());
    eligible_.Truncate(hop.most());
    std::ranges::reverse(eligible_.span());
  }
  return absl::OkStatus();
}

absl::Status RowScanner::Filter(const Hop& hop, uint32_t position) {
  AG_RETURN_IF_ERROR(values_.Resize(ids_.size()));
  AG_RETURN_IF_ERROR(eligible_.Resize(ids_.size()));
  const std::span<std::byte> times = std::as_writable_bytes(values_.span());
  TimeRange range;
  if (const std::optional<ColumnId>& time = hop.order.time) {
    range = hop.ranges[position];
    if (time->type.kind == Kind::kNode) {
      hop.snapshot.Gather<NodeId>(time->type, time->attribute,
                                  neighbors_.span(), times);
    } else {
      hop.snapshot.Gather<uint64_t>(time->type, time->attribute, ids_.span(),
                                    times);
    }
  }
  const NodeId node = hop.nodes[position];
  const bool excludes = hop.excluded.AnyStartsAt(node);
  size_t count = 0;
  for (size_t i = 0; i < ids_.size(); ++i) {
    if (excludes && hop.excluded.Contains(node, neighbors_[i])) continue;
    eligible_[count] = {values_[i], ids_[i], neighbors_[i]};
    count += range.Contains(values_[i]) ? 1 : 0;
  }
  eligible_.Truncate(count);
  return absl::OkStatus();
}

absl::Status RowScanner::SumEligibleWeights(const Snapshot& snapshot,
                                            ColumnId column) {
  const size_t count = eligible_.size();
  ids_.Truncate(count);
  std::ranges::transform(eligible_.span(), ids_.data(), &Edge::id);
  const DType dtype =
      snapshot.schema()[column.type].attributes[column.attribute].dtype;
  const Array values = {
      dtype, {count}, values_.buffer().Slice(0, count * SizeOf(dtype))};
  snapshot.Gather<uint64_t>(column.type, column.attribute, ids_.span(),
                            values.data.bytes());
  AG_RETURN_IF_ERROR(weights_.Resize(count));
  AG_RETURN_IF_ERROR(sums_.Resize(count + 1));
  ReadNumbers(values, {}, weights_.span());
  return SumWeights(
      weights_.span(), "edge",
      [&](size_t i) {
        return snapshot.public_ids(column.type.index).Of(ids_[i]);
      },
      sums_.data());
}

}  // namespace aethergraph
