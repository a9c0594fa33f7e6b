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

// Narrows a live row to its edges within `range`. `part` is the part of its
// base row that lies within `range`.
void NarrowLive(const Adjacency& edges, const LiveRow& live, const Row& part,
                const TimeRange& range, Row& row) {
  const CTree<TimedEntry> inserted(edges.arena());
  const uint64_t place = part.first - live.base.first;
  const uint64_t begin =
      range.first == INT64_MIN
          ? 0
          : edges.KeptBefore(live, place) +
                inserted.Rank(live.inserted, {.time = range.first});
  const uint64_t end =
      edges.KeptBefore(live, place + part.degree) +
      inserted.Rank(live.inserted, {.serial = kNoSerial, .time = range.last});
  row = {row.first + begin, std::max(begin, end) - begin};
}

}  // namespace

absl::Status NarrowByTime(const Adjacency& edges, const TimeKeys& times,
                          std::span<const TimeRange> ranges,
                          std::span<Row> rows, const LiveRows& live) {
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
      if (edges.changed()) {
        NarrowLive(edges, live[begin + i], parts[i], ranges[begin + i],
                   rows[begin + i]);
      } else {
        rows[begin + i] = parts[i];
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
