#include "engine/graph/time_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "engine/base/isa.h"
#include "engine/base/lane_mask.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr uint64_t kTimesInLine = kCacheLine / sizeof(int64_t);

// A search for the first position of a row whose time is at least `limit`. That
// lies from `begin` to `end`, both included. No step branches on a time, since
// that cannot be predicted.
struct Search {
  // Narrows the range by all the times in the cache line of `probe`.
  [[gnu::always_inline]] void ReadLine(const int64_t* table) {
    const uint64_t start = probe / kTimesInLine * kTimesInLine;
    Vector<int64_t, kTimesInLine> line;
    std::memcpy(&line, table + start, sizeof(line));
    // The line may also hold times of other rows.
    const uint64_t from = std::max(start, begin);
    const uint64_t to = std::min(start + kTimesInLine, end);
    const uint64_t found = std::min<uint64_t>(
        to, from + std::countr_one(LaneMask(line < limit) >> (from - start)));
    begin = __builtin_unpredictable(found > from) ? found : begin;
    end = __builtin_unpredictable(found < to) ? found : end;
  }

  // Moves `probe`, which has `time`, to where the limit would be if the row's
  // edges were evenly spread in time.
  [[gnu::always_inline]] void Guess(int64_t time) {
    const double distance =
        (static_cast<double>(limit) - static_cast<double>(time)) * rate;
    const int64_t guess =
        static_cast<int64_t>(probe) +
        static_cast<int64_t>(std::max(std::min(distance, 0x1p60), -0x1p60));
    probe = std::max(std::min(guess, static_cast<int64_t>(end) - 1),
                     static_cast<int64_t>(begin));
  }

  uint64_t begin;
  uint64_t end;
  uint64_t probe;  // The position to read next.
  int64_t limit;
  double rate;  // The row's edges for each unit of time.
  Row* row;
};

}  // namespace

absl::StatusOr<TimeTable> TimeTable::Build(const Csr& csr,
                                           std::span<const int64_t> times,
                                           Job& job) {
  constexpr uint64_t kAhead = 64;
  AG_RETURN_IF_ERROR(csr.CheckAll());
  const uint64_t count = csr.num_edges();
  // A search reads whole lines.
  AG_ASSIGN_OR_RETURN(Buffer table, AllocateFor<int64_t>(count + kTimesInLine,
                                                         Access::kRandom));
  const std::span<int64_t> out = table.As<int64_t>();
  int64_t earliest = INT64_MAX;
  int64_t latest = INT64_MIN;
  for (uint64_t position = 0; position < count; ++position) {
    if (position % (1 << 20) == 0) AG_RETURN_IF_ERROR(job.Advance(0));
    const uint64_t later = csr.EdgeId(std::min(position + kAhead, count - 1));
    if (later < times.size()) Prefetch(&times[later]);
    const uint64_t id = csr.EdgeId(position);
    if (id >= times.size()) return csr.BadEntry(position);
    out[position] = times[id];
    earliest = std::min(earliest, times[id]);
    latest = std::max(latest, times[id]);
  }
  TimeTable result;
  result.times_ = std::move(table);
  result.earliest_ = earliest;
  result.per_time_ = 1 / std::max(1.0, static_cast<double>(latest) -
                                           static_cast<double>(earliest));
  return result;
}

void TimeTable::KeepBefore(const int64_t* limits, std::span<Row> rows) const {
  // Guessing is quick where a row's edges are spread evenly. After this many
  // probes a search bisects, so that a bursty row costs few more than
  // otherwise.
  constexpr int kGuesses = 3;
  const int64_t* const table = times().data();
  // All the searches advance together, so that their misses overlap.
  std::array<Search, kBlock> searches;
  Vectorized([&](auto) {
    size_t open = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto [first, degree] = rows[i];
      Search& search = searches[open];
      search = {
          .begin = first,
          .end = first + degree,
          .probe = first,
          .limit = limits[i],
          .rate = static_cast<double>(static_cast<int64_t>(degree)) * per_time_,
          .row = &rows[i]};
      search.Guess(earliest_);
      open += degree > 0 ? 1 : 0;
    }
    for (int round = 1; open > 0; ++round) {
      // The shorter a loop is, the more of its misses are in flight at once.
      for (size_t i = 0; i < open; ++i) Prefetch(table + searches[i].probe);
      for (Search search : std::span(searches).first(std::exchange(open, 0))) {
        search.ReadLine(table);
        search.row->degree = search.begin - search.row->first;
        if (round < kGuesses) {
          search.Guess(table[search.probe]);
        } else {
          search.probe = (search.begin + search.end) / 2;
        }
        searches[open] = search;
        open += search.begin < search.end ? 1 : 0;
      }
    }
  });
}

}  // namespace aethergraph
