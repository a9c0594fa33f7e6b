#include "engine/graph/delta_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <tuple>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

using Changes = std::span<const EdgeChange>;

constexpr size_t kRowsAhead = 16;

// Sorts by row with a stable LSD radix sort, over only the bits that the
// largest row uses.
void SortByRow(std::vector<EdgeChange>& changes) {
  constexpr int kBits = 11;
  constexpr NodeId kMask = (1 << kBits) - 1;
  const int width =
      std::bit_width(std::ranges::max(changes, {}, &EdgeChange::row).row);
  std::vector<EdgeChange> sorted(changes.size());
  for (int shift = 0; shift < width; shift += kBits) {
    std::array<uint32_t, kMask + 1> starts = {};
    for (const EdgeChange& change : changes) {
      ++starts[change.row >> shift & kMask];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const EdgeChange& change : changes) {
      sorted[starts[change.row >> shift & kMask]++] = change;
    }
    changes.swap(sorted);
  }
}

// Returns how many of the leading changes belong to the same row.
size_t RunLength(Changes changes) {
  return std::ranges::find_if(changes,
                              [&](const EdgeChange& change) {
                                return change.row != changes[0].row;
                              }) -
         changes.begin();
}

// Prefetches what the first steps of a binary search of `row` will read, which
// is all of a short row.
void PrefetchSearch(std::span<const NodeId> row) {
  constexpr size_t kProbes = 8;
  if (row.empty()) return;
  const size_t step =
      std::max(kCacheLine / sizeof(NodeId), row.size() / kProbes);
  for (size_t i = 0; i < row.size(); i += step) Prefetch(&row[i]);
  Prefetch(&row.back());
}

// Collects the rows whose trees have new roots, to update a RowMap in one pass.
struct NewRoots {
  void AddIfChanged(NodeId node, Handle before, Handle after) {
    if (before == after) return;
    nodes.push_back(node);
    handles.push_back(after);
  }

  void MoveInto(RowMap& map, Arena& arena) {
    map = map.With(arena, nodes, handles.data());
    nodes.clear();
    handles.clear();
  }

  std::vector<NodeId> nodes;
  std::vector<Handle> handles;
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

std::vector<EdgeChange> SortedChanges(std::span<const int64_t> rows,
                                      std::span<const int64_t> neighbors) {
  std::vector<EdgeChange> changes(rows.size());
  for (uint32_t i = 0; i < rows.size(); ++i) {
    changes[i] = {static_cast<NodeId>(rows[i]),
                  static_cast<NodeId>(neighbors[i]), i};
  }
  const auto key = [](const EdgeChange& change) {
    return std::tuple(change.row, change.neighbor, change.index);
  };
  constexpr size_t kWorthARadixSort = 256;
  if (changes.size() < kWorthARadixSort) {
    std::ranges::sort(changes, {}, key);
    return changes;
  }
  SortByRow(changes);
  for (std::span<EdgeChange> rest = changes; !rest.empty();) {
    const size_t length = RunLength(rest);
    if (length > 1) std::ranges::sort(rest.first(length), {}, key);
    rest = rest.subspan(length);
  }
  return changes;
}

absl::Status DeltaWriter::ForEachRow(Changes changes, const auto& change) {
  const Adjacency before(base_, delta_, kind_, &arena_);
  NewRoots inserted;
  NewRoots deleted;
  std::array<NodeId, kLiveBlock> nodes;
  std::array<Changes, kLiveBlock> runs;
  std::array<LiveRow, kLiveBlock> rows;
  while (!changes.empty()) {
    size_t count = 0;
    for (; count < kLiveBlock && !changes.empty(); ++count) {
      nodes[count] = changes[0].row;
      runs[count] = changes.first(RunLength(changes));
      changes = changes.subspan(runs[count].size());
    }
    AG_RETURN_IF_ERROR(before.Open({nodes.data(), count}, rows.data()));
    const auto prefetch = [&](size_t i) {
      if (i < count) PrefetchSearch(before.BaseNeighbors(rows[i]));
    };
    for (size_t i = 0; i < kRowsAhead; ++i) prefetch(i);
    for (size_t i = 0; i < count; ++i) {
      prefetch(i + kRowsAhead);
      LiveRow row = rows[i];
      change(before, row, runs[i]);
      inserted.AddIfChanged(nodes[i], rows[i].inserted, row.inserted);
      deleted.AddIfChanged(nodes[i], rows[i].deleted, row.deleted);
    }
    // Update the maps now, while the paths that Open walked are in the cache.
    inserted.MoveInto(delta_.inserted, arena_);
    deleted.MoveInto(delta_.deleted, arena_);
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> DeltaWriter::Insert(Changes changes, uint64_t first_id,
                                             std::span<const int64_t> times) {
  const bool timed = kind_ == EntryKind::kTimed;
  uint64_t count = 0;
  AG_RETURN_IF_ERROR(WithEntryType(kind_, [&]<class Entry>() {
    CTreeWriter<Entry> trees(arena_);
    std::vector<Entry> entries;
    return ForEachRow(
        changes, [&](const Adjacency& edges, LiveRow& row, Changes run) {
          entries.clear();
          for (const auto& [node, neighbor, index] : run) {
            if (!timed &&
                ((!entries.empty() && entries.back().neighbor == neighbor) ||
                 edges.Contains(row, neighbor))) {
              continue;
            }
            entries.push_back(Entry::Of(neighbor, first_id + index,
                                        timed ? times[index] : 0));
          }
          if (timed) std::sort(entries.begin(), entries.end());
          row.inserted = trees.Insert(row.inserted, entries);
          count += entries.size();
        });
  }));
  return count;
}

absl::StatusOr<uint64_t> DeltaWriter::Delete(Changes changes) {
  uint64_t count = 0;
  CTreeWriter<uint32_t> tombstones(arena_);
  std::vector<uint32_t> offsets;
  AG_RETURN_IF_ERROR(WithEntryType(kind_, [&]<class Entry>() {
    CTreeWriter<Entry> trees(arena_);
    std::vector<Entry> entries;
    return ForEachRow(
        changes, [&](const Adjacency& edges, LiveRow& row, Changes run) {
          FindInBase(edges.BaseNeighbors(row), base_.sorted, run, offsets);
          std::erase_if(offsets, [&](uint32_t offset) {
            return tombstones.Find(row.deleted, offset) != nullptr;
          });
          row.deleted = tombstones.Insert(row.deleted, offsets);

          entries.clear();
          if (kind_ == EntryKind::kTimed) {
            trees.ForEach(row.inserted, [&](const Entry& entry) {
              if (std::ranges::binary_search(run, NodeId{entry.neighbor}, {},
                                             &EdgeChange::neighbor)) {
                entries.push_back(entry);
              }
            });
          } else {
            for (const EdgeChange& change : run) {
              const Entry* entry =
                  trees.Find(row.inserted, Entry::Of(change.neighbor, 0, 0));
              if (entry != nullptr &&
                  (entries.empty() || entries.back() < *entry)) {
                entries.push_back(*entry);
              }
            }
          }
          row.inserted = trees.Erase(row.inserted, entries);
          count += offsets.size() + entries.size();
        });
  }));
  return count;
}

}  // namespace aethergraph
