#include "engine/graph/time_search.h"

#include <algorithm>
#include <array>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// A binary search for the first position of `row` whose time is after `limit`,
// or for the row's end if there is none. `row` shrinks as the search proceeds.
struct Search {
  Row row;
  int64_t limit;
  uint64_t* result;
};

// Searches a base whose rows are sorted by time.
class TimedBase {
 public:
  TimedBase(const Csr& csr, const TimeKeys& times) : csr_(csr), times_(times) {}

  // Narrows each rows[i] to the times in ranges[i]. It takes at most kLiveBlock
  // rows.
  absl::Status Narrow(std::span<const TimeRange> ranges,
                      std::span<Row> rows) const {
    std::array<uint64_t, kLiveBlock> ends;
    std::array<Search, 2 * kLiveBlock> searches;
    size_t count = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      ends[i] = rows[i].first;
      // If the base was built before the type had times, all its edges have
      // been deleted, so the row becomes empty.
      if (rows[i].degree == 0 || times_.values.empty()) continue;
      searches[count++] = {rows[i], ranges[i].last, &ends[i]};
      if (ranges[i].first == INT64_MIN) continue;
      searches[count++] = {rows[i], ranges[i].first - 1, &rows[i].first};
    }
    AG_RETURN_IF_ERROR(Run({searches.data(), count}));
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].degree = std::max(ends[i], rows[i].first) - rows[i].first;
    }
    return absl::OkStatus();
  }

  // Returns the time of the edge at `position`. A damaged entry gets an
  // arbitrary time, which is harmless because resolving the entry fails.
  int64_t TimeAt(uint64_t position) const {
    return times_.values[std::min(KeyAt(position), times_.values.size() - 1)];
  }

 private:
  static uint64_t Middle(const Row& row) { return row.first + row.degree / 2; }

  // Returns the index into `times_.values` of the edge at `position`.
  uint64_t KeyAt(uint64_t position) const {
    return times_.of_neighbors ? csr_.neighbors.As<NodeId>()[position]
                               : csr_.EdgeId(position);
  }

  // Advances all the searches together, a step at a time, until each has ended.
  absl::Status Run(std::span<Search> searches) const {
    const std::byte* const table =
        (times_.of_neighbors ? csr_.neighbors : csr_.edge_ids).data();
    const size_t width = times_.of_neighbors ? sizeof(NodeId) : csr_.id_bytes();
    const auto prefetch = [=](const Row& row) {
      if (table != nullptr) Prefetch(table + Middle(row) * width);
    };
    for (const Search& search : searches) prefetch(search.row);
    std::array<uint64_t, 2 * kLiveBlock> keys;
    while (!searches.empty()) {
      for (size_t i = 0; i < searches.size(); ++i) {
        keys[i] = KeyAt(Middle(searches[i].row));
        if (keys[i] >= times_.values.size()) [[unlikely]] {
          return csr_.BadEntry(Middle(searches[i].row));
        }
        Prefetch(&times_.values[keys[i]]);
      }
      size_t unfinished = 0;
      for (size_t i = 0; i < searches.size(); ++i) {
        // This step has no branch, because the comparison cannot be predicted.
        Search search = searches[i];
        const uint64_t go_right =
            times_.values[keys[i]] <= search.limit ? 1 : 0;
        search.row.first += (search.row.degree / 2 + 1) & -go_right;
        search.row.degree = (search.row.degree - go_right) / 2;
        *search.result = search.row.first;
        prefetch(search.row);
        searches[unfinished] = search;
        unfinished += search.row.degree > 0 ? 1 : 0;
      }
      searches = searches.first(unfinished);
    }
    return absl::OkStatus();
  }

  const Csr& csr_;
  const TimeKeys times_;
};

// Narrows a live row to its latest `most` edges within `range`, and returns its
// new degree. `part` is the part of its base row that lies within `range`.
uint64_t NarrowLive(const TimedBase& base, const Arena& arena, const Row& part,
                    const TimeRange& range, uint64_t most, LiveRow& row) {
  const CTree<uint32_t> deleted(arena);
  const auto kept_before = [&](uint64_t position) {
    const auto offset = static_cast<uint32_t>(position - row.base.first);
    return offset - deleted.Rank(row.deleted, offset);
  };
  const uint32_t base_end = kept_before(part.first + part.degree);
  uint64_t from_base = base_end - kept_before(part.first);

  const CTree<TimedEntry> inserted(arena);
  const uint32_t delta_end =
      inserted.Rank(row.inserted, TimedEntry::Of(0, kNoEdgeId, range.last));
  uint64_t from_delta =
      range.first == INT64_MIN
          ? delta_end
          : delta_end -
                std::min(delta_end,
                         inserted.Rank(row.inserted,
                                       TimedEntry::Of(0, 0, range.first)));

  if (from_base + from_delta > most) {
    // Choose the latest `most` edges from two sorted lists. Search for the
    // largest number to take from the base such that each one taken is later
    // than every delta edge left out. At equal times, the delta's edge counts
    // as later.
    uint64_t low = most - std::min(most, from_delta);
    for (uint64_t high = std::min(most, from_base); low < high;) {
      const uint64_t taken = (low + high + 1) / 2;
      const uint32_t offset = deleted.Absent(row.deleted, base_end - taken);
      if (base.TimeAt(row.base.first + offset) >
          inserted.At(row.inserted, delta_end - (most - taken) - 1).time) {
        low = taken;
      } else {
        high = taken - 1;
      }
    }
    from_base = low;
    from_delta = most - low;
  }
  row.first_kept = base_end - from_base;
  row.kept = from_base;
  row.first_inserted = delta_end - from_delta;
  return from_base + from_delta;
}

}  // namespace

absl::Status NarrowByTime(const Adjacency& edges, const TimeKeys& times,
                          std::span<const TimeRange> ranges, uint64_t most,
                          std::span<Row> rows, LiveRows& live) {
  const TimedBase base(edges.base(), times);
  std::array<Row, kLiveBlock> parts;
  for (size_t begin = 0; begin < rows.size(); begin += kLiveBlock) {
    const size_t count = std::min(kLiveBlock, rows.size() - begin);
    for (size_t i = 0; i < count; ++i) {
      parts[i] = edges.changed() ? live[begin + i].base : rows[begin + i];
    }
    AG_RETURN_IF_ERROR(
        base.Narrow(ranges.subspan(begin), {parts.data(), count}));
    for (size_t i = 0; i < count; ++i) {
      Row& row = rows[begin + i];
      if (edges.changed()) {
        row.degree = NarrowLive(base, edges.arena(), parts[i],
                                ranges[begin + i], most, live[begin + i]);
      } else {
        row.degree = std::min(parts[i].degree, most);
        row.first = parts[i].first + parts[i].degree - row.degree;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
