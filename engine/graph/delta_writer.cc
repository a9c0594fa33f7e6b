#include "engine/graph/delta_writer.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "engine/base/status.h"
#include "engine/graph/place_finder.h"
#include "engine/graph/row_eraser.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

using Changes = std::span<const EdgeChange>;

// Prefetches what the first steps of a binary search of each row will read,
// which is all of a short row.
void PrefetchSearches(const Adjacency& edges, std::span<const LiveRow> rows,
                      std::span<const Changes> /*runs*/) {
  constexpr size_t kProbes = 8;
  for (const LiveRow& live : rows) {
    const std::span<const NodeId> row = edges.BaseNeighbors(live);
    if (row.empty()) continue;
    const size_t step =
        std::max(kCacheLine / sizeof(NodeId), row.size() / kProbes);
    for (size_t i = 0; i < row.size(); i += step) Prefetch(&row[i]);
    Prefetch(&row.back());
  }
}

// Collects the rows whose trees have new roots, to update a RowMap in one pass.
struct NewRoots {
  void AddIfChanged(NodeId node, Handle before, Handle after) {
    if (before == after) return;
    nodes[count] = node;
    handles[count++] = after;
  }

  void StoreIn(RowMap& map, Arena& arena) const {
    map = map.With(arena, {nodes.data(), count}, handles.data());
  }

  size_t count = 0;
  std::array<NodeId, kLiveBlock> nodes;
  std::array<Handle, kLiveBlock> handles;
};

// Sets `offsets` to the ascending offsets in `row` of every neighbor that
// `changes` names, including repeated ones.
void FindInBase(std::span<const NodeId> row, bool sorted, Changes changes,
                std::vector<uint32_t>& offsets) {
  offsets.clear();
  if (!sorted) {
    for (uint32_t i = 0; i < row.size(); ++i) {
      if (std::ranges::binary_search(changes, row[i], {},
                                     &EdgeChange::neighbor)) {
        offsets.push_back(i);
      }
    }
    return;
  }
  auto next = row.begin();
  for (const EdgeChange& change : changes) {
    next = std::lower_bound(next, row.end(), change.neighbor);
    for (; next != row.end() && *next == change.neighbor; ++next) {
      offsets.push_back(next - row.begin());
    }
  }
}

}  // namespace

absl::Status CheckIdsInDelta(uint64_t count) {
  if (count <= kMaxIdsInDelta) return absl::OkStatus();
  return OverLimit("an edge type takes at most ", kMaxIdsInDelta,
                   " new edge ids between two checkpoints");
}

absl::Status DeltaWriter::ChangeBlock(std::span<const NodeId> nodes,
                                      const auto& change) {
  const Adjacency edges(base_, delta_, kind_, &arena_);
  std::array<LiveRow, kLiveBlock> rows;
  AG_RETURN_IF_ERROR(edges.Open(nodes, rows.data()));
  std::array<std::array<Handle, 2>, kLiveBlock> before;
  for (size_t i = 0; i < nodes.size(); ++i) {
    before[i] = {rows[i].inserted, rows[i].deleted};
    // A processor may drop a prefetch, but not a load, and in so short a loop
    // their cache misses overlap.
    rows[i].num_inserted = TreeSize(arena_, rows[i].inserted);
  }
  change(edges, std::span(rows).first(nodes.size()));
  NewRoots inserted;
  NewRoots deleted;
  for (size_t i = 0; i < nodes.size(); ++i) {
    inserted.AddIfChanged(nodes[i], before[i][0], rows[i].inserted);
    deleted.AddIfChanged(nodes[i], before[i][1], rows[i].deleted);
  }
  // Update the maps now, while the paths that Open walked are in the cache.
  inserted.StoreIn(delta_.inserted, arena_);
  deleted.StoreIn(delta_.deleted, arena_);
  return absl::OkStatus();
}

absl::Status DeltaWriter::ChangeRows(Changes changes, const auto& prepare,
                                     const auto& change) {
  std::array<NodeId, kLiveBlock> nodes;
  std::array<Changes, kLiveBlock> runs;
  while (!changes.empty()) {
    size_t count = 0;
    for (; count < kLiveBlock && !changes.empty(); ++count) {
      nodes[count] = changes[0].row;
      runs[count] = changes.first(RunLength(changes));
      changes = changes.subspan(runs[count].size());
    }
    AG_RETURN_IF_ERROR(
        ChangeBlock({nodes.data(), count},
                    [&](const Adjacency& edges, std::span<LiveRow> rows) {
                      prepare(edges, rows, std::span(runs).first(count));
                      for (size_t i = 0; i < count; ++i) {
                        change(edges, rows[i], runs[i]);
                      }
                    }));
  }
  return Finish();
}

absl::Status DeltaWriter::Finish() {
  std::ranges::sort(unused_ids_);
  delta_.deleted_ids.Add(arena_, unused_ids_);
  unused_ids_.clear();
  return damage_;
}

void DeltaWriter::PrefetchLatestTimes(std::span<const LiveRow> rows) const {
  for (size_t i = 0; i < rows.size() && !base_.edge_ids.empty(); ++i) {
    Prefetch(base_.edge_ids.data() +
             rows[i].base.Last(1).first * base_.id_bytes());
  }
  for (const LiveRow& row : rows) {
    if (row.base.degree == 0) continue;
    const uint64_t id = base_.EdgeId(row.base.Last(1).first);
    if (id < base_times_.size()) Prefetch(&base_times_[id]);
  }
}

uint32_t DeltaWriter::PlaceOfTime(const Row& row, int64_t time) const {
  const auto is_before = [&](uint64_t offset) {
    return BaseTime(base_.EdgeId(row.first + offset)) <= time;
  };
  // Most events are later than everything in the base.
  if (row.degree == 0 || is_before(row.degree - 1)) return row.degree;
  const auto offsets = std::views::iota(uint64_t{0}, row.degree);
  return *std::ranges::partition_point(offsets, is_before);
}

absl::Status DeltaWriter::Insert(Changes changes, uint64_t first_id,
                                 std::span<const int64_t> times) {
  const bool timed = kind_ == EntryKind::kTimed;
  const bool has_ids = first_id != kNoEdgeId;
  const uint64_t first_serial = first_id - base_.id_space.bound;
  if (has_ids) {
    AG_RETURN_IF_ERROR(CheckIdsInDelta(first_serial + changes.size()));
  }
  return WithEntryType(kind_, [&]<class Entry>() {
    CTreeWriter<Entry> trees(arena_);
    std::vector<Entry> entries;
    PlaceFinder places;
    const auto prepare = [&](const Adjacency& edges,
                             std::span<const LiveRow> rows,
                             std::span<const Changes> runs) {
      timed ? PrefetchLatestTimes(rows) : places.Find(edges, rows, runs);
    };
    return ChangeRows(
        changes, prepare,
        [&](const Adjacency& edges, LiveRow& row, Changes run) {
          entries.clear();
          for (const EdgeChange& change : run) {
            const auto [node, neighbor, index] = change;
            const uint64_t id = has_ids ? first_id + index : kNoEdgeId;
            const int64_t time = timed ? times[index] : 0;
            const uint32_t place =
                timed ? PlaceOfTime(row.base, time) : places.Of(change);
            if (!timed &&
                ((!entries.empty() && entries.back().neighbor == neighbor) ||
                 edges.Contains(row, neighbor, place))) {
              if (has_ids) unused_ids_.push_back(id);
              continue;
            }
            entries.push_back(
                Entry::Of(neighbor, place,
                          has_ids ? first_serial + index : kNoSerial, time));
            listener_(node, neighbor, id, time);
          }
          if (timed) std::sort(entries.begin(), entries.end());
          row.inserted = trees.Insert(row.inserted, entries);
        });
  });
}

absl::Status DeltaWriter::Delete(Changes changes) {
  std::vector<uint32_t> offsets;
  return WithEntryType(kind_, [&]<class Entry>() {
    RowEraser<Entry> eraser(*this);
    const CTree<Entry> trees(arena_);
    return ChangeRows(
        changes, PrefetchSearches,
        [&](const Adjacency& edges, LiveRow& row, Changes run) {
          eraser.Start(row);
          FindInBase(edges.BaseNeighbors(row), base_.sorted, run, offsets);
          for (const uint32_t offset : offsets) {
            if (!eraser.IsDeleted(offset)) eraser.AddBase(offset);
          }
          if (kind_ == EntryKind::kTimed) {
            trees.ForEach(row.inserted, [&](const Entry& entry) {
              if (std::ranges::binary_search(run, NodeId{entry.neighbor}, {},
                                             &EdgeChange::neighbor)) {
                eraser.AddInserted(entry);
              }
            });
          } else {
            for (size_t i = 0; i < run.size(); ++i) {
              if (i > 0 && run[i].neighbor == run[i - 1].neighbor) continue;
              const Entry* entry =
                  trees.Find(row.inserted, Entry{run[i].neighbor});
              if (entry != nullptr) eraser.AddInserted(*entry);
            }
          }
          eraser.Erase(run.front().row, row);
        });
  });
}

absl::Status DeltaWriter::DeleteOne(Changes changes,
                                    std::span<const uint64_t> ids,
                                    std::span<const int64_t> times,
                                    bool any_time) {
  const bool timed = kind_ == EntryKind::kTimed;
  return WithEntryType(kind_, [&]<class Entry>() {
    RowEraser<Entry> eraser(*this);
    return ChangeRows(
        changes, PrefetchSearches,
        [&](const Adjacency&, LiveRow& row, Changes run) {
          eraser.Start(row);
          for (const auto& [node, neighbor, index] : run) {
            const int64_t key = timed ? times[index] : neighbor;
            if (!eraser.AddFirst(neighbor, {key, ids[index]},
                                 {key, ids[index]}) &&
                !eraser.AddFirst(neighbor, {key, 0}, {key, kNoEdgeId}) &&
                any_time) {
              eraser.AddFirst(neighbor, {INT64_MIN, 0}, {INT64_MAX, kNoEdgeId});
            }
          }
          eraser.Erase(run.front().row, row);
        });
  });
}

std::array<uint32_t, kLiveBlock> DeltaWriter::CountExpired(
    std::span<const LiveRow> rows, const auto& stays) const {
  const CTree<uint32_t> tombstones(arena_);
  std::array<uint32_t, kLiveBlock> expired = {};
  struct Oldest {
    size_t row;
    uint64_t position;
  };
  std::array<Oldest, kLiveBlock> open;
  for (size_t i = 0; i < rows.size(); ++i) {
    open[i].row = i;
    arena_.Prefetch(rows[i].deleted);
    arena_.Prefetch(rows[i].inserted);
  }
  // Reading an edge's time takes two dependent cache misses. So each round
  // takes one edge from every row whose edges have all expired so far.
  for (size_t count = rows.size(); count > 0;) {
    for (const auto [i, unused] :
         std::span(open).first(std::exchange(count, 0))) {
      const uint32_t offset = tombstones.Absent(rows[i].deleted, expired[i]);
      if (offset >= rows[i].base.degree) continue;
      open[count++] = {i, rows[i].base.first + offset};
    }
    for (size_t j = 0; j < count && !base_.edge_ids.empty(); ++j) {
      Prefetch(base_.edge_ids.data() + open[j].position * base_.id_bytes());
    }
    for (const auto [i, position] : std::span(open).first(count)) {
      const uint64_t id = base_.EdgeId(position);
      if (id < base_times_.size()) Prefetch(&base_times_[id]);
    }
    for (const auto [i, position] :
         std::span(open).first(std::exchange(count, 0))) {
      if (stays(i, BaseTime(base_.EdgeId(position)))) continue;
      Prefetch(&base_.neighbors.As<NodeId>()[position]);
      ++expired[i];
      open[count++].row = i;
    }
  }
  return expired;
}

absl::StatusOr<int64_t> DeltaWriter::DeleteBefore(
    int64_t time, std::span<int64_t> row_times) {
  RowEraser<TimedEntry> eraser(*this);
  const CTree<uint32_t> tombstones(arena_);
  const CTree<TimedEntry> trees(arena_);
  std::array<NodeId, kLiveBlock> nodes;
  // Returns whether an edge of row i of the block stays, given its time.
  const auto stays = [&](size_t i, int64_t own) {
    int64_t& earliest = row_times[nodes[i]];
    if (own >= time) earliest = std::min(earliest, own);
    return own >= time;
  };
  const auto expire = [&](const Adjacency&, std::span<LiveRow> rows) {
    for (size_t i = 0; i < rows.size(); ++i) row_times[nodes[i]] = INT64_MAX;
    const std::array<uint32_t, kLiveBlock> expired = CountExpired(rows, stays);
    for (size_t i = 0; i < rows.size(); ++i) {
      LiveRow& row = rows[i];
      eraser.Start(row);
      for (uint32_t rank = 0; rank < expired[i]; ++rank) {
        eraser.AddBase(tombstones.Absent(row.deleted, rank));
      }
      for (uint32_t rank = 0; rank < TreeSize(arena_, row.inserted); ++rank) {
        const TimedEntry& entry = trees.At(row.inserted, rank);
        if (stays(i, entry.time)) break;
        eraser.AddInserted(entry);
      }
      eraser.Erase(nodes[i], row);
    }
  };
  for (uint64_t node = 0; node < row_times.size();) {
    size_t count = 0;
    for (; node < row_times.size() && count < kLiveBlock; ++node) {
      nodes[count] = node;
      count += row_times[node] < time ? 1 : 0;
    }
    AG_RETURN_IF_ERROR(ChangeBlock({nodes.data(), count}, expire));
  }
  AG_RETURN_IF_ERROR(Finish());
  return row_times.empty() ? INT64_MAX : std::ranges::min(row_times);
}

}  // namespace aethergraph
