#include "engine/store/edge_editor.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <utility>

#include "engine/base/status.h"
#include "engine/graph/edge_scan.h"
#include "engine/os/resources.h"

namespace aethergraph {
namespace {

std::vector<EdgeChange> ChangesIn(Direction direction, EdgeEditor::Ids src,
                                  EdgeEditor::Ids dst) {
  return direction == Direction::kOut ? SortedChanges(src, dst)
                                      : SortedChanges(dst, src);
}

}  // namespace

absl::Status EdgeEditor::Change(int sign, size_t edges, const auto& change,
                                Edges* changed) {
  const std::span<const int64_t> base_times = state_.BaseTimes(type_);
  const uint64_t count_before = info_.count;
  const auto change_in = [&](Direction direction) {
    if (!state_.HasIndex(type_, direction)) return absl::OkStatus();
    const auto note = [&, counts = direction == primary()](
                          NodeId row, NodeId neighbor, uint64_t id,
                          int64_t time) {
      if (!counts) return;
      const auto [src, dst] = EdgeEnds::Of(direction, row, neighbor);
      info_.count += sign;
      state_.journal_.Add(ChangeJournal::Ends(src, dst));
      if (changed != nullptr) changed->Add(src, dst, id, time);
    };
    AG_ASSIGN_OR_RETURN(const Csr* base, state_.BaseIndex(type_, direction));
    DeltaWriter writer(*base, base_times,
                       live_.deltas[std::to_underlying(direction)], live_.kind,
                       *state_.ArenaOf(direction), note);
    return change(writer, direction);
  };
  constexpr size_t kWorthAThread = 2048;
  std::future<absl::Status> out_edges;
  if (edges >= kWorthAThread && state_.indexes_ == Indexes::kBoth &&
      AvailableCores() > 1) {
    // This policy defers the call if the system has no thread to give.
    out_edges = std::async(change_in, Direction::kOut);
  }
  AG_RETURN_IF_ERROR(change_in(Direction::kIn));
  AG_RETURN_IF_ERROR(out_edges.valid() ? out_edges.get()
                                       : change_in(Direction::kOut));
  state_.journal_.EndEntry(state_.epoch_, {Kind::kEdge, type_},
                           ChangeJournal::Subject::kEnds);
  if (info_.count != count_before && state_.indexes_ != Indexes::kBoth) {
    live_.reversed = std::make_shared<Lazy<ReversedDelta>>();
    live_.carried = false;
  }
  if (info_.count == 0) info_.ids.partial = false;
  return absl::OkStatus();
}

absl::Status EdgeEditor::Insert(Ids src, Ids dst, uint64_t first_id,
                                Ids times) {
  for (size_t i = 0; first_id != kNoEdgeId && i < src.size(); ++i) {
    live_.ends.Writable(first_id + i) = {static_cast<NodeId>(src[i]),
                                         static_cast<NodeId>(dst[i])};
  }
  if (info_.count == 0) live_.earliest_time = INT64_MAX;
  for (const int64_t time : times) {
    live_.earliest_time = std::min(live_.earliest_time, time);
  }
  return Change(1, src.size(), [&](DeltaWriter& writer, Direction direction) {
    const std::vector<EdgeChange> changes = ChangesIn(direction, src, dst);
    if (live_.row_times != nullptr) {
      std::vector<int64_t>& earliest =
          (*live_.row_times)[std::to_underlying(direction)];
      for (const EdgeChange& change : changes) {
        if (change.row >= earliest.size()) break;
        earliest[change.row] =
            std::min(earliest[change.row], times[change.index]);
      }
    }
    return writer.Insert(changes, first_id, times);
  });
}

absl::Status EdgeEditor::DeletePairs(Ids src, Ids dst) {
  return Change(-1, src.size(), [&](DeltaWriter& writer, Direction direction) {
    return writer.Delete(ChangesIn(direction, src, dst));
  });
}

absl::Status EdgeEditor::DeleteBefore(int64_t time) {
  if (!info_.timed() || time <= state_.EarliestTime(type_)) {
    return absl::OkStatus();
  }
  if (live_.row_times == nullptr) {
    live_.row_times = std::make_shared<std::array<std::vector<int64_t>, 2>>();
  }
  return Change(-1, /*edges=*/0, [&](DeltaWriter& writer, Direction direction) {
    std::vector<int64_t>& row_times =
        (*live_.row_times)[std::to_underlying(direction)];
    row_times.resize(state_.schema_.node_types[info_.row_type(direction)].count,
                     INT64_MIN);
    AG_ASSIGN_OR_RETURN(live_.earliest_time,
                        writer.DeleteBefore(time, row_times));
    return absl::OkStatus();
  });
}

absl::StatusOr<EdgeEditor::Edges> EdgeEditor::DeleteOneEach(
    const Edges& edges) {
  Edges deleted;
  const auto erase = [&](DeltaWriter& writer, Direction direction) {
    // The second direction must lose exactly the pairs that the first has lost,
    // even if a symmetric base gave them other ids and times there.
    const bool second = direction != primary();
    const Edges& wanted = second ? deleted : edges;
    return writer.DeleteOne(ChangesIn(direction, wanted.src, wanted.dst),
                            wanted.ids, wanted.times, /*any_time=*/second);
  };
  AG_RETURN_IF_ERROR(Change(-1, /*edges=*/0, erase, &deleted));
  return deleted;
}

absl::Status EdgeEditor::DeleteById(Ids ids) {
  std::vector<uint64_t> distinct(ids.begin(), ids.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const PublicEdgeIds& public_ids = state_.public_ids(type_);
  Edges edges;
  for (const uint64_t id : distinct) {
    const std::optional<uint64_t> row = public_ids.RowOf(id);
    if (!row) continue;
    AG_ASSIGN_OR_RETURN(const std::optional<EdgeEnds> ends,
                        state_.FindEdgeIn(type_, primary(), *row));
    if (ends) edges.Add(ends->src, ends->dst, *row);
  }
  if (info_.timed()) {
    state_.Gather<uint64_t>({Kind::kEdge, type_},
                            *info_.Require(kTimeAttribute), edges.ids,
                            std::as_writable_bytes(std::span(edges.times)));
  }
  AG_ASSIGN_OR_RETURN(Edges deleted, DeleteOneEach(edges));
  const std::optional<uint32_t> mirror = info_.mirror;
  if (!mirror) return absl::OkStatus();
  // Types that have always been in step give an edge the same public id, which
  // tells its copy from other edges with the same ends and time.
  std::swap(deleted.src, deleted.dst);
  for (uint64_t& id : deleted.ids) {
    if (id == kNoEdgeId) continue;
    id =
        state_.public_ids(*mirror).RowOf(public_ids.Of(id)).value_or(kNoEdgeId);
  }
  return EdgeEditor(state_, *mirror).DeleteOneEach(deleted).status();
}

absl::Status EdgeEditor::DeleteAround(uint32_t node_type,
                                      std::span<const uint64_t> nodes) {
  Edges edges;
  for (const Direction direction : {Direction::kIn, Direction::kOut}) {
    if (info_.row_type(direction) != node_type || info_.count == 0) continue;
    // Without an index in this direction, every row of the other is searched.
    const bool indexed = state_.HasIndex(type_, direction);
    const Direction read = indexed ? direction : Opposite(direction);
    AG_ASSIGN_OR_RETURN(const Adjacency index, state_.Edges(type_, read));
    const auto add = [&](NodeId row, NodeId neighbor, uint64_t) {
      if (!indexed && !std::ranges::binary_search(nodes, neighbor)) return;
      const auto [src, dst] = EdgeEnds::Of(read, row, neighbor);
      edges.Add(src, dst);
    };
    const uint64_t rows = state_.schema_.node_types[info_.row_type(read)].count;
    AG_RETURN_IF_ERROR(indexed ? ForEachEdge(index, nodes, add)
                               : ForEachEdge(index, AllNodes(rows), add));
  }
  return edges.src.empty() ? absl::OkStatus()
                           : DeletePairs(edges.src, edges.dst);
}

absl::Status EdgeEditor::AdaptToAttributes() {
  AG_ASSIGN_OR_RETURN(const Adjacency index, state_.Edges(type_, primary()));
  std::vector<std::pair<int64_t, int64_t>> pairs;
  if (info_.count > 0 && (index.changed() || index.base().id_space.partial)) {
    const uint64_t rows =
        state_.schema_.node_types[info_.row_type(primary())].count;
    AG_RETURN_IF_ERROR(ForEachEdge(
        index, AllNodes(rows), [&](NodeId row, NodeId neighbor, uint64_t id) {
          const auto [src, dst] = EdgeEnds::Of(primary(), row, neighbor);
          if (id == kNoEdgeId) pairs.emplace_back(src, dst);
        }));
  }
  // The order depends neither on the indexes nor on when checkpoints ran.
  std::ranges::sort(pairs);
  const auto src = pairs | std::views::keys | std::ranges::to<std::vector>();
  const auto dst = pairs | std::views::values | std::ranges::to<std::vector>();
  AG_RETURN_IF_ERROR(DeletePairs(src, dst));
  // No entry of another kind is left: bare ones had no ids, and a type gains
  // times only while it has no edges.
  live_.kind = EntryKindOf(info_);
  if (pairs.empty()) return absl::OkStatus();
  info_.ids.bound += pairs.size();
  return Insert(src, dst, info_.ids.bound - pairs.size(), {});
}

}  // namespace aethergraph
