#include "engine/sampling/chooser.h"

#include <algorithm>
#include <array>

#include "engine/base/status.h"
#include "engine/sampling/weighted_draw.h"

namespace aethergraph {

// Draw may write past the end of its output; see DrawOutput.
static_assert(Scratch<uint64_t>::kSlack >= kMaxLaneFanout);

using Covers = OrderedEdges::Covers;

absl::Status Chooser::Choose(const Frontier& frontier, const DrawPlan& plan,
                             ChosenEdges& out) {
  if (plan.fanout == 0) return absl::OkStatus();
  // The index is fetched even for an empty frontier, so that an index that
  // cannot be built fails every batch alike.
  AG_ASSIGN_OR_RETURN(const OrderedEdges index,
                      frontier.snapshot.Edges(frontier.order));
  if (frontier.nodes.empty()) return absl::OkStatus();
  const size_t begin = out.size();
  deferred_.clear();
  AG_RETURN_IF_ERROR(FindRows(frontier, plan, index));
  AG_RETURN_IF_ERROR(DeferUncoveredRows(frontier, plan, index));
  AG_RETURN_IF_ERROR(DrawFromRows(frontier, plan, index, out));
  if (!frontier.excluded.empty()) {
    DeferRowsWithExcludedEdges(frontier, begin, out);
  }
  return ScanDeferredRows(frontier, plan, index, begin, out);
}

absl::Status Chooser::FindRows(const Frontier& frontier, const DrawPlan& plan,
                               const OrderedEdges& index) {
  AG_RETURN_IF_ERROR(rows_.Resize(frontier.nodes.size()));
  if (index.covers == Covers::kNoRows) return absl::OkStatus();
  AG_RETURN_IF_ERROR(
      index.edges.Locate(frontier.nodes, rows_.data(), live_rows_));
  if (!frontier.order.time) return absl::OkStatus();
  return NarrowByTime(index.edges, index.times, frontier.time_ranges,
                      frontier.MaxEligible(plan.fanout), rows_.span(),
                      live_rows_);
}

absl::Status Chooser::DeferUncoveredRows(const Frontier& frontier,
                                         const DrawPlan& plan,
                                         const OrderedEdges& index) {
  // In these modes an excluded edge changes the result even when it is not
  // drawn, so every row that may have one is deferred.
  const bool exclude_first =
      !frontier.excluded.empty() &&
      (frontier.order.weight || (frontier.latest_only && plan.replace));
  if (index.covers == Covers::kAllRows && !exclude_first) {
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(
      const Adjacency edges,
      frontier.snapshot.Edges(frontier.order.type, frontier.order.direction));
  std::array<LiveRow, kLiveBlock> live;
  for (size_t begin = 0; begin < frontier.nodes.size(); begin += kLiveBlock) {
    const auto nodes = frontier.nodes.subspan(
        begin, std::min(kLiveBlock, frontier.nodes.size() - begin));
    if (index.covers == Covers::kUnchangedRows) {
      AG_RETURN_IF_ERROR(edges.Open(nodes, live.data()));
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (index.covers == Covers::kNoRows || live[i].inserted != kNull ||
          live[i].deleted != kNull ||
          (exclude_first && frontier.excluded.AnyStartsAt(nodes[i]))) {
        deferred_.push_back(begin + i);
        rows_[begin + i] = {};
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Chooser::DrawFromRows(const Frontier& frontier,
                                   const DrawPlan& plan,
                                   const OrderedEdges& index,
                                   ChosenEdges& out) {
  ByteCount max_edges = 0;
  for (const Row& row : rows_.span()) max_edges += plan.Take(row.degree);
  if (max_edges == 0) return absl::OkStatus();
  AG_RETURN_IF_ERROR(frontier.check_edge_count(max_edges));
  const size_t begin = out.size();
  AG_RETURN_IF_ERROR(out.Resize(begin + max_edges));
  const DrawOutput output = {&out.ids[begin], &out.owners[begin],
                             frontier.first_owner};
  if (frontier.order.weight) {
    AG_ASSIGN_OR_RETURN(const uint64_t count,
                        DrawWeighted(rows_.span(), index.weight_sums, plan,
                                     output, draw_memory_));
    out.Truncate(begin + count);
  } else {
    AG_RETURN_IF_ERROR(Draw(rows_.span(), plan, output, draw_memory_));
  }
  return index.edges.Resolve(out.ids.span().subspan(begin),
                             &out.neighbors[begin], live_rows_);
}

void Chooser::DeferRowsWithExcludedEdges(const Frontier& frontier, size_t begin,
                                         ChosenEdges& out) {
  size_t kept = begin;
  // Each turn takes the edges of one owner, from `begin` to `end`.
  for (size_t end = begin; begin < out.size(); begin = end) {
    while (end < out.size() && out.owners[end] == out.owners[begin]) ++end;
    const uint32_t node_index = out.owners[begin] - frontier.first_owner;
    const NodeId node = frontier.nodes[node_index];
    if (frontier.excluded.AnyStartsAt(node) &&
        std::any_of(&out.neighbors[begin], &out.neighbors[end],
                    [&](NodeId other) {
                      return frontier.excluded.Contains(node, other);
                    })) {
      deferred_.push_back(node_index);
    } else {
      for (size_t i = begin; i < end; ++i) out.Set(kept++, out, i);
    }
  }
  out.Truncate(kept);
  std::ranges::sort(deferred_);
}

absl::Status Chooser::ScanDeferredRows(const Frontier& frontier,
                                       const DrawPlan& plan,
                                       const OrderedEdges& index, size_t begin,
                                       ChosenEdges& out) {
  scanned_.Truncate(0);
  for (const uint32_t node_index : deferred_) {
    AG_RETURN_IF_ERROR(CheckCancelled(frontier.cancelled));
    AG_RETURN_IF_ERROR(
        scanner_.Choose(frontier, plan, index, node_index, scanned_));
  }
  // Both lists are sorted by owner. Merging from the end does it in place.
  size_t drawn = out.size();
  AG_RETURN_IF_ERROR(
      frontier.check_edge_count(drawn - begin + scanned_.size()));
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
