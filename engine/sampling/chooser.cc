#include "engine/sampling/chooser.h"

#include <algorithm>
#include <array>

#include "engine/base/status.h"
#include "engine/sampling/weighted_draw.h"

namespace aethergraph {

static_assert(Scratch<uint64_t>::kSlack >= kMaxLaneFanout);

using Covers = OrderedEdges::Covers;

absl::Status Chooser::Choose(const Hop& hop, ChosenEdges& out) {
  if (hop.plan.fanout == 0) return absl::OkStatus();
  // Even for no nodes, so that a bad order fails every batch alike.
  AG_ASSIGN_OR_RETURN(const OrderedEdges index, hop.snapshot.Edges(hop.order));
  if (hop.nodes.empty()) return absl::OkStatus();
  const size_t begin = out.size();
  set_aside_.clear();
  AG_RETURN_IF_ERROR(FindRows(hop, index));
  AG_RETURN_IF_ERROR(SetAsideUncovered(hop, index));
  AG_RETURN_IF_ERROR(DrawFromRows(hop, index, out));
  if (!hop.excluded.empty()) SetAsideExcluded(hop, begin, out);
  return ScanTheRest(hop, index, begin, out);
}

absl::Status Chooser::FindRows(const Hop& hop, const OrderedEdges& index) {
  AG_RETURN_IF_ERROR(rows_.Resize(hop.nodes.size()));
  if (index.covers == Covers::kNoRows) return absl::OkStatus();
  AG_RETURN_IF_ERROR(index.edges.Locate(hop.nodes, rows_.data(), live_rows_));
  if (!hop.order.time) return absl::OkStatus();
  return NarrowByTime(index.edges, index.times, hop.ranges, hop.most(),
                      rows_.span(), live_rows_);
}

absl::Status Chooser::SetAsideUncovered(const Hop& hop,
                                        const OrderedEdges& index) {
  // In these modes an excluded edge sways the draw even when it is not drawn.
  const bool exclude_first =
      !hop.excluded.empty() &&
      (hop.order.weight || (hop.latest && hop.plan.replace));
  if (index.covers == Covers::kAllRows && !exclude_first) {
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(const Adjacency edges,
                      hop.snapshot.Edges(hop.order.type, hop.order.direction));
  std::array<LiveRow, kLiveBlock> live;
  for (size_t begin = 0; begin < hop.nodes.size(); begin += kLiveBlock) {
    const auto nodes = hop.nodes.subspan(
        begin, std::min(kLiveBlock, hop.nodes.size() - begin));
    if (index.covers == Covers::kUnchangedRows) {
      AG_RETURN_IF_ERROR(edges.Open(nodes, live.data()));
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (index.covers == Covers::kNoRows || live[i].inserted != kNull ||
          live[i].deleted != kNull ||
          (exclude_first && hop.excluded.AnyStartsAt(nodes[i]))) {
        set_aside_.push_back(begin + i);
        rows_[begin + i] = {};
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Chooser::DrawFromRows(const Hop& hop, const OrderedEdges& index,
                                   ChosenEdges& out) {
  ByteCount most = 0;
  for (const Row& row : rows_.span()) most += hop.plan.Take(row.degree);
  if (most == 0) return absl::OkStatus();
  AG_RETURN_IF_ERROR(hop.admit(most));
  const size_t begin = out.size();
  AG_RETURN_IF_ERROR(out.Resize(begin + most));
  const DrawOutput room = {&out.ids[begin], &out.owners[begin],
                           hop.first_owner};
  if (hop.order.weight) {
    AG_ASSIGN_OR_RETURN(const uint64_t count,
                        DrawWeighted(rows_.span(), index.weight_sums, hop.plan,
                                     room, draw_memory_));
    out.Truncate(begin + count);
  } else {
    AG_RETURN_IF_ERROR(Draw(rows_.span(), hop.plan, room, draw_memory_));
  }
  return index.edges.Resolve(out.ids.span().subspan(begin),
                             &out.neighbors[begin], live_rows_);
}

void Chooser::SetAsideExcluded(const Hop& hop, size_t begin, ChosenEdges& out) {
  size_t kept = begin;
  for (size_t end = begin; begin < out.size(); begin = end) {
    while (end < out.size() && out.owners[end] == out.owners[begin]) ++end;
    const uint32_t position = out.owners[begin] - hop.first_owner;
    const NodeId node = hop.nodes[position];
    if (hop.excluded.AnyStartsAt(node) &&
        std::any_of(
            &out.neighbors[begin], &out.neighbors[end],
            [&](NodeId other) { return hop.excluded.Contains(node, other); })) {
      set_aside_.push_back(position);
    } else {
      for (size_t i = begin; i < end; ++i) out.Set(kept++, out, i);
    }
  }
  out.Truncate(kept);
  std::ranges::sort(set_aside_);
}

absl::Status Chooser::ScanTheRest(const Hop& hop, const OrderedEdges& index,
                                  size_t begin, ChosenEdges& out) {
  scanned_.Truncate(0);
  for (const uint32_t position : set_aside_) {
    AG_RETURN_IF_ERROR(CheckCancelled(hop.cancelled));
    AG_RETURN_IF_ERROR(scanner_.Choose(hop, index, position, scanned_));
  }
  // Merge by owner, in place, from the end.
  size_t drawn = out.size();
  AG_RETURN_IF_ERROR(hop.admit(drawn - begin + scanned_.size()));
  AG_RETURN_IF_ERROR(out.Resize(drawn + scanned_.size()));
  for (size_t left = scanned_.size(); left > 0;) {
    const size_t to = drawn + left - 1;
    if (drawn > begin && out.owners[drawn - 1] > scanned_.owners[left - 1]) {
      out.Set(to, out, --drawn);
    } else {
      out.Set(to, scanned_, --left);
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
