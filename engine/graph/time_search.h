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

// Both ends belong to it. Empty if they cross.
struct TimeRange {
  bool Contains(int64_t time) const { return first <= time && time <= last; }

  int64_t first = INT64_MIN;
  int64_t last = INT64_MAX;
};

// Cuts `rows`, just as `edges` located them with `live`, down to the edges
// within ranges[i], and of those to the latest `most`. The base's rows are in
// the order of `times`, and a delta is timed.
absl::Status NarrowByTime(const Adjacency& edges, const TimeKeys& times,
                          std::span<const TimeRange> ranges, uint64_t most,
                          std::span<Row> rows, LiveRows& live);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TIME_SEARCH_H_
