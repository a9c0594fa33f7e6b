// The times of a CSR's edges by position, which makes each row's times
// contiguous.
//
// The column of times is indexed by edge id, so each time that is read through
// a row costs a cache miss. Here, eight of them share one. The table takes 8
// bytes an edge, and is worth them only to a reader that needs the times of
// most edges that it takes.

#ifndef AETHERGRAPH_ENGINE_GRAPH_TIME_TABLE_H_
#define AETHERGRAPH_ENGINE_GRAPH_TIME_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/csr.h"
#include "engine/threads/job.h"

namespace aethergraph {

// Immutable. Building it validates the CSR, so readers of both need no checks.
class TimeTable {
 public:
  // The most rows that KeepBefore takes.
  static constexpr size_t kBlock = 256;

  // The rows of `csr` must be sorted by `times`, which are indexed by edge id.
  static absl::StatusOr<TimeTable> Build(const Csr& csr,
                                         std::span<const int64_t> times,
                                         Job& job);

  // Returns the time at each position, and some padding.
  std::span<const int64_t> times() const { return times_.As<int64_t>(); }

  // Narrows each rows[i] to its edges that are strictly before limits[i], by
  // an interpolation search.
  void KeepBefore(const int64_t* limits, std::span<Row> rows) const;

 private:
  TimeTable() = default;

  Buffer times_;
  int64_t earliest_ = 0;
  double per_time_ = 0;  // One over the span from the earliest to the latest.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TIME_TABLE_H_
