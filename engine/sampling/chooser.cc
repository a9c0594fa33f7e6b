#include "engine/sampling/chooser.h"

#include <algorithm>
#include <numeric>

#include "engine/base/status.h"
#include "engine/sampling/labor_draw.h"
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
  AG_ASSIGN_OR_RETURN(
      const OrderedEdges index,
      OrderedEdges::Of(frontier.snapshot, frontier.order, frontier.cancelled));
  if (frontier.nodes.empty()) return absl::OkStatus();
  const size_t begin = out.size();
  deferred_.clear();
  AG_RETURN_IF_ERROR(FindRows(frontier, index));
  ByteCount all_edges = 0;
  for (DrawPlan block = plan; block.first_row < rows_.size();) {
    constexpr size_t kRowsBetweenPolls = 4096;
    size_t count =
        std::min<uint64_t>(rows_.size() - block.first_row,
                           plan.key_seed ? kRowsByKeys : kRowsBetweenPolls);
    AG_RETURN_IF_ERROR(CheckCancelled(frontier.cancelled));
    if (index.covers != Covers::kEverything) {
      AG_ASSIGN_OR_RETURN(
          count, patcher_.Patch(frontier, index, block.first_row, plan.fanout,
                                rows_.span(), patched_));
    }
    const ByteCount max_edges =
        PrepareRows(frontier, plan, block.first_row, count);
    if (max_edges > 0) {
      AG_RETURN_IF_ERROR(frontier.check_edge_count(all_edges += max_edges));
      AG_RETURN_IF_ERROR(
          DrawFromRows(frontier, block, index, count, max_edges, out));
    }
    block.first_row += count;
  }
  if (frontier.excluded.empty()) return absl::OkStatus();
  DeferRowsWithExcludedEdges(frontier, begin, out);
  return ScanDeferredRows(frontier, plan, index, begin, out);
}

absl::Status Chooser::FindRows(const Frontier& frontier,
                               const OrderedEdges& index) {
  AG_RETURN_IF_ERROR(rows_.Resize(frontier.nodes.size()));
  AG_RETURN_IF_ERROR(
      index.edges.Locate(frontier.nodes, rows_.data(), live_rows_));
  if (!frontier.order.time) return absl::OkStatus();
  return NarrowByTime(index.edges, index.times, frontier.time_ranges,
                      rows_.span(), live_rows_);
}

ByteCount Chooser::PrepareRows(const Frontier& frontier, const DrawPlan& plan,
                               size_t first, size_t count) {
  const std::span<Row> rows = rows_.span().subspan(first, count);
  if (frontier.latest_only) {
    for (Row& row : rows) row = row.Last(plan.fanout);
  }
  // In these modes an excluded edge changes the result even when it is not
  // drawn, so every row that may have one is deferred.
  if (!frontier.excluded.empty() &&
      (frontier.order.weight || (frontier.latest_only && plan.replace))) {
    for (size_t i = first; i < first + count; ++i) {
      if (!frontier.excluded.AnyStartsAt(frontier.nodes[i])) continue;
      deferred_.push_back(i);
      rows_[i] = {};
    }
  }
  ByteCount max_edges = 0;
  for (const Row& row : rows) max_edges += plan.Take(row.degree);
  return max_edges;
}

absl::Status Chooser::DrawFromRows(const Frontier& frontier,
                                   const DrawPlan& plan,
                                   const OrderedEdges& index, size_t count,
                                   uint64_t max_edges, ChosenEdges& out) {
  const std::span<const Row> rows = rows_.span().subspan(plan.first_row, count);
  const size_t begin = out.size();
  AG_RETURN_IF_ERROR(out.Resize(begin + max_edges));
  const DrawOutput output = {
      &out.ids[begin], &out.owners[begin],
      static_cast<uint32_t>(frontier.first_owner + plan.first_row)};
  if (frontier.order.weight) {
    AG_ASSIGN_OR_RETURN(const uint64_t drawn,
                        DrawWeighted(rows, index.weight_sums(), patched_, plan,
                                     output, draw_memory_));
    out.Truncate(begin + drawn);
  } else if (plan.key_seed) {
    AG_RETURN_IF_ERROR(DrawByKeys(rows, plan, index, output));
  } else {
    AG_RETURN_IF_ERROR(Draw(rows, plan, output, draw_memory_));
  }
  return Resolve(index, out.ids.span().subspan(begin), &out.neighbors[begin]);
}

absl::Status Chooser::Resolve(const OrderedEdges& index,
                              std::span<uint64_t> positions,
                              NodeId* neighbors) {
  return index.covers == Covers::kEverything
             ? index.edges.Resolve(positions, neighbors, live_rows_)
             : patched_.Resolve(index.edges, positions, neighbors);
}

absl::Status Chooser::DrawByKeys(std::span<const Row> rows,
                                 const DrawPlan& plan,
                                 const OrderedEdges& index, DrawOutput out) {
  // The positions of a live graph do not say where its neighbors are stored.
  const RowPrefetcher prefetcher(index.edges.base(),
                                 index.edges.changed() ? rows.first(0) : rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    prefetcher.AheadOf(i);
    const Row& row = rows[i];
    const uint64_t count = plan.Take(row.degree);
    if (count == row.degree) {
      std::iota(out.positions, out.positions + count, row.first);
    } else {
      AG_ASSIGN_OR_RETURN(const auto neighbors, NeighborsOf(row, index));
      AG_RETURN_IF_ERROR(DrawSmallestKeys(neighbors, row.first, count,
                                          plan.key_seed.value_or(0),
                                          out.positions, draw_memory_));
    }
    out.positions += count;
    out.owners = std::fill_n(out.owners, count, out.first_owner + i);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const NodeId>> Chooser::NeighborsOf(
    const Row& row, const OrderedEdges& index) {
  if (row.degree > UINT32_MAX) {
    return OverLimit("the method labor takes nodes of fewer than 2^32 edges");
  }
  if (TaggedPosition::KindOf(row.first) == RowKind::kInIndex) {
    if (const auto stored = index.edges.StoredNeighbors(row, live_rows_)) {
      return *stored;
    }
  }
  AG_RETURN_IF_ERROR(draw_memory_.Resize(row.degree));
  AG_RETURN_IF_ERROR(row_neighbors_.Resize(row.degree));
  std::ranges::iota(draw_memory_.span(), row.first);
  AG_RETURN_IF_ERROR(
      Resolve(index, draw_memory_.span(), row_neighbors_.data()));
  return row_neighbors_.span();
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
