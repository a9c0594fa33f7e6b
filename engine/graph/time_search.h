// Finds the part of each row that lies in a range of time, by binary search.
//
// Each step of a search is two dependent cache misses, for the edge and for its
// time, so the searches of a block of rows advance together and prefetch.

#ifndef AETHERGRAPH_ENGINE_GRAPH_TIME_SEARCH_H_
#define AETHERGRAPH_ENGINE_GRAPH_TIME_SEARCH_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/csr.h"

namespace aethergraph {

// The times from `first` to `last`, both included. It is empty if first > last.
struct TimeRange {
  bool Contains(int64_t time) const { return first <= time && time <= last; }

  int64_t first = INT64_MIN;
  int64_t last = INT64_MAX;
};

// Narrows each rows[i] to its edges with times in ranges[i]. `rows` and `live`
// must be as `edges.Locate` left them. The base's rows must be sorted by
// `times`, and a delta's entries must be timed.
absl::Status NarrowByTime(const Adjacency& edges, const TimeKeys& times,
                          std::span<const TimeRange> ranges,
                          std::span<Row> rows, const LiveRows& live);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TIME_SEARCH_H_
