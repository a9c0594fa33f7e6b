#include "engine/sampling/row_patcher.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "engine/base/status.h"
#include "engine/graph/edge_scan.h"
#include "engine/graph/time_search.h"
#include "engine/graph/weights.h"

namespace aethergraph {
namespace {

// A block ends with the row that takes it past this many edits.
constexpr size_t kEditsInBlock = 16384;

auto IndexesOf(const Row& range) {
  return std::views::iota(range.first, range.first + range.degree);
}

template <class T>
std::span<T> PartOf(const Scratch<T>& list, const Row& range) {
  return list.span().subspan(range.first, range.degree);
}

}  // namespace

absl::Status RowPatcher::Edits::Resize(size_t size) {
  AG_RETURN_IF_ERROR(edges.Resize(size));
  return positions.Resize(size);
}

absl::StatusOr<size_t> RowPatcher::Patch(const Frontier& frontier,
                                         const OrderedEdges& index,
                                         size_t first, uint64_t fanout,
                                         std::span<Row> rows,
                                         PatchedRows& out) {
  AG_ASSIGN_OR_RETURN(const size_t count,
                      ListChanges(frontier, index, first, fanout, out.hubs()));
  if (const std::optional<ColumnId>& time = frontier.order.time) {
    AG_RETURN_IF_ERROR(SelectByTime(frontier, index, *time));
  }
  if (!index.stored_order) {
    AG_RETURN_IF_ERROR(FindPositions(index, &Change::eligible, added_));
    AG_RETURN_IF_ERROR(FindPositions(index, &Change::removed, removed_));
  }
  AG_RETURN_IF_ERROR(shares_.Resize(added_.size()));
  if (const std::optional<ColumnId>& weight = frontier.order.weight) {
    AG_ASSIGN_OR_RETURN(const bool fit, FindShares(frontier, index, *weight));
    if (!fit) return Patch(frontier, index, first, fanout, rows, out);
  } else {
    std::ranges::fill(shares_.span(), 0);
  }
  // Each edit splits a stretch in two, and each row has a run that ends it.
  size_t runs = 0;
  for (const Change& change : changes_) {
    runs += (change.base.degree == 0 ? 1 : 2) * change.eligible.degree +
            change.removed.degree + 2;
  }
  AG_RETURN_IF_ERROR(out.Reset(runs));
  for (const Change& change : changes_) {
    Row& row = rows[change.node_index];
    row = Merge(change, change.base.degree == 0 ? Row() : row, index, out);
  }
  AG_RETURN_IF_ERROR(out.hubs().Locate(frontier, index, rows));
  return count;
}

absl::StatusOr<size_t> RowPatcher::ListChanges(const Frontier& frontier,
                                               const OrderedEdges& index,
                                               size_t first, uint64_t fanout,
                                               HubRows& hubs) {
  changes_.clear();
  hubs.Reset();
  AG_RETURN_IF_ERROR(added_.Resize(0));
  AG_RETURN_IF_ERROR(removed_.Resize(0));
  AG_ASSIGN_OR_RETURN(
      const Adjacency live,
      frontier.snapshot.Edges(frontier.order.type, frontier.order.direction));
  const std::span<const NodeId> nodes = frontier.nodes.subspan(
      first, std::min(kLiveBlock, frontier.nodes.size() - first));
  std::array<LiveRow, kLiveBlock> rows;
  AG_RETURN_IF_ERROR(live.Open(nodes, rows.data()));
  size_t i = 0;
  for (; i < nodes.size() && added_.size() + removed_.size() < kEditsInBlock;
       ++i) {
    const bool whole =
        rows[i].base.degree > 0 &&
        (index.derived == nullptr || index.derived->stale->Contains(nodes[i]));
    if (!whole && !rows[i].changed()) continue;
    const std::optional<ColumnId>& weight = frontier.order.weight;
    const uint64_t edits =
        whole ? live.Degree(rows[i])
              : uint64_t{TreeSize(live.arena(), rows[i].inserted)} +
                    TreeSize(live.arena(), rows[i].deleted);
    if (weight && index.stored_order && HubRows::IsWorthIt(edits, fanout) &&
        hubs.Add(frontier, index, *weight, live, rows[i], first + i)) {
      continue;
    }
    AG_RETURN_IF_ERROR(whole ? ListWholeRow(live, rows[i], first + i)
                             : ListEdits(live, rows[i], first + i));
  }
  return i;
}

absl::Status RowPatcher::ListEdits(const Adjacency& live, const LiveRow& row,
                                   uint32_t node_index) {
  const Row added = {added_.size(), TreeSize(live.arena(), row.inserted)};
  const Row removed = {removed_.size(), TreeSize(live.arena(), row.deleted)};
  AG_RETURN_IF_ERROR(added_.Resize(added.first + added.degree));
  AG_RETURN_IF_ERROR(removed_.Resize(removed.first + removed.degree));
  const auto into = [&](Edits& edits, uint64_t& next) {
    return [&](uint32_t offset, const RowEdge& edge) {
      edits.edges[next] = edge;
      edits.positions[next++] = row.base.first + offset;
    };
  };
  uint64_t next = added.first;
  live.ForEachInserted(row, into(added_, next));
  next = removed.first;
  live.ForEachDeleted(row, into(removed_, next));
  changes_.push_back({node_index, row.base, added, removed});
  return absl::OkStatus();
}

absl::Status RowPatcher::ListWholeRow(const Adjacency& live, const LiveRow& row,
                                      uint32_t node_index) {
  const Row added = {added_.size(), live.Degree(row)};
  AG_RETURN_IF_ERROR(added_.Resize(added.first + added.degree));
  changes_.push_back({node_index, Row(), added, Row()});
  RowEdge* next = &added_.edges[added.first];
  return ForEachEdgeOfRow(live, row, [&](NodeId neighbor, uint64_t id) {
    *next++ = {.id = id, .neighbor = neighbor};
  });
}

absl::Status RowPatcher::SelectByTime(const Frontier& frontier,
                                      const OrderedEdges& index,
                                      ColumnId time) {
  AG_RETURN_IF_ERROR(
      values_.SetTimes(frontier.snapshot, time, added_.edges.span()));
  for (Change& change : changes_) {
    const TimeRange& range = frontier.time_ranges[change.node_index];
    const std::span<RowEdge> edges = PartOf(added_.edges, change.added);
    const auto is_eligible = [&](const RowEdge& edge) {
      return range.Contains(edge.time);
    };
    if (index.stored_order) {
      // These are in order of time already.
      change.eligible.first +=
          std::ranges::find_if(edges, is_eligible) - edges.begin();
      change.eligible.degree = std::ranges::count_if(edges, is_eligible);
      continue;
    }
    change.eligible.degree =
        edges.size() - std::ranges::partition(edges, is_eligible).size();
    std::ranges::sort(PartOf(added_.edges, change.eligible));
    // A removed edge lies where the index has it, whatever its time is now.
    for (RowEdge& edge : PartOf(removed_.edges, change.removed)) {
      edge.time =
          index.times
              .values[index.times.of_neighbors ? edge.neighbor : edge.id];
    }
  }
  return absl::OkStatus();
}

absl::Status RowPatcher::FindPositions(const OrderedEdges& index,
                                       Row Change::* range, Edits& edits) {
  const auto searched = std::views::filter(
      [](const Change& change) { return change.base.degree > 0; });
  // First find the edges of the index that have the same time as each edit.
  AG_RETURN_IF_ERROR(ties_.Resize(edits.size()));
  AG_RETURN_IF_ERROR(times_.Resize(edits.size()));
  size_t count = 0;
  for (const Change& change : changes_ | searched) {
    for (const RowEdge& edge : PartOf(edits.edges, change.*range)) {
      ties_[count] = change.base;
      times_[count++] = {edge.time, edge.time};
    }
  }
  AG_RETURN_IF_ERROR(NarrowByTime(index.edges, index.times, times_.span(),
                                  ties_.span().first(count), LiveRows()));
  const Csr& csr = index.edges.base();
  count = 0;
  for (const Change& change : changes_ | searched) {
    for (const uint64_t i : IndexesOf(change.*range)) {
      const RowEdge& edge = edits.edges[i];
      const Row ties = ties_[count++];
      const auto tied = IndexesOf(ties);
      const auto is_before = [&](uint64_t position) {
        return RowEdge{edge.time, csr.EdgeId(position),
                       csr.neighbors.As<NodeId>()[position]} < edge;
      };
      edits.positions[i] =
          ties.first +
          (std::ranges::partition_point(tied, is_before) - tied.begin());
    }
    if (&edits == &added_) continue;
    // Parallel edges without ids are equal, and lie next to each other.
    const std::span<uint64_t> positions =
        PartOf(edits.positions, change.*range);
    std::ranges::sort(positions);
    for (size_t i = 1; i < positions.size(); ++i) {
      positions[i] = std::max(positions[i], positions[i - 1] + 1);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> RowPatcher::FindShares(const Frontier& frontier,
                                            const OrderedEdges& index,
                                            ColumnId weight) {
  const uint64_t* const sums = index.weight_sums();
  for (const Change& change : changes_) {
    if (change.base.degree == 0) continue;
    Prefetch(&index.derived->ScaleOf(frontier.nodes[change.node_index]));
    Prefetch(sums + change.base.first);
    Prefetch(sums + change.base.first + change.base.degree);
    for (const uint64_t position : PartOf(added_.positions, change.eligible)) {
      Prefetch(sums + position);
    }
  }
  AG_ASSIGN_OR_RETURN(
      const std::span<const double> weights,
      values_.Weights(frontier.snapshot, weight, added_.edges.span()));
  bool all_fit = true;
  for (const Change& change : changes_) {
    const NodeId node = frontier.nodes[change.node_index];
    const auto [first, degree] = change.base;
    const WeightScale scale =
        degree == 0 ? WeightScale::Of(weights.subspan(change.added.first,
                                                      change.added.degree))
                    : index.derived->ScaleOf(node);
    for (const uint64_t i : IndexesOf(change.added)) {
      shares_[i] = scale.Share(weights[i]);
    }
    if (degree == 0) continue;
    uint64_t sum = sums[first + degree] - sums[first];
    for (const uint64_t position : PartOf(removed_.positions, change.removed)) {
      sum -= sums[position + 1] - sums[position];
    }
    for (const uint64_t share : PartOf(shares_, change.added)) {
      sum = std::min(sum + share, WeightScale::kTooLarge);
    }
    if (WeightScale::Fits(sum, degree + change.added.degree)) continue;
    index.derived->stale->Add(node);
    all_fit = false;
  }
  return all_fit;
}

Row RowPatcher::Merge(const Change& change, const Row& part,
                      const OrderedEdges& index, PatchedRows& out) const {
  const uint64_t* const sums = index.weight_sums();
  uint64_t rank = 0;
  uint64_t sum = 0;
  uint64_t next = part.first;  // The first position that is in no run yet.
  const auto add_stretch = [&](uint64_t end) {
    if (end <= next) return;
    out.AddRun({rank, sum, next});
    rank += end - next;
    if (sums != nullptr) sum += sums[end] - sums[next];
    next = end;
  };
  std::span<const uint64_t> gaps = PartOf(removed_.positions, change.removed);
  const auto add_stretches = [&](uint64_t end) {
    for (; !gaps.empty() && gaps[0] < end; gaps = gaps.subspan(1)) {
      add_stretch(gaps[0]);
      next = std::max(next, gaps[0] + 1);
    }
    add_stretch(end);
  };
  for (const uint64_t i : IndexesOf(change.eligible)) {
    if (part.degree > 0) add_stretches(added_.positions[i]);
    out.AddRun({.rank = rank++,
                .sum = sum,
                .id = added_.edges[i].id,
                .neighbor = added_.edges[i].neighbor});
    sum += shares_[i];
  }
  add_stretches(part.first + part.degree);
  out.AddRun({rank, sum});
  return out.EndRow(part, sums);
}

}  // namespace aethergraph
