// Sorts edges into a CSR. The edges are first scattered into buckets of
// consecutive rows. Then each bucket, which is about the size of a CPU cache,
// is sorted on its own. Every large array is accessed sequentially, so under a
// MemoryBudget this is an external distribution sort.
//
// Each row is ordered by time if there are times, and by neighbor otherwise,
// with ties broken by edge id. So the result depends neither on the order of
// the input nor on the number of threads.

#ifndef AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_
#define AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/status.h"
#include "engine/graph/csr.h"
#include "engine/threads/job.h"

namespace aethergraph {

// The dimensions of a CSR to build, and the times, if any, that order its rows.
struct CsrLayout {
  uint64_t num_rows = 0;
  uint64_t num_columns = 0;
  uint64_t num_edges = 0;
  EdgeIdSpace id_space;
  TimeKeys times;
};

// Returns the number of parts into which to split `edges` edges, so that
// threads can share them evenly.
inline size_t PartsFor(uint64_t edges) {
  return std::clamp<uint64_t>(edges >> 18, 1, 64);
}

namespace internal {

// A CSR under construction. BuildCsr calls Count for each part, then
// AssignPositions, then Scatter for each part, and then Sort.
class Buckets {
 public:
  static absl::StatusOr<Buckets> Create(const CsrLayout& layout, size_t parts);

  // Counts the edges that `part` has for each bucket.
  void Count(size_t part, const auto& for_each_edge) {
    uint64_t* const counts = cursors_[part].data();
    for_each_edge(part, [counts, shift = shift_](NodeId row, NodeId, uint64_t) {
      ++counts[row >> shift];
    });
  }

  // Turns each count into the position at which that part starts writing in
  // that bucket.
  void AssignPositions();

  // Writes the edges of `part` to their buckets, and returns how many there
  // were.
  template <class Id>
  uint64_t Scatter(size_t part, const auto& for_each_edge) {
    uint64_t* const cursors = cursors_[part].data();
    uint16_t* const rows = rows_.As<uint16_t>().data();
    NodeId* const neighbors = csr_.neighbors.As<NodeId>().data();
    Id* const ids = csr_.edge_ids.As<Id>().data();
    int64_t* const keys = keys_.As<int64_t>().data();
    uint64_t count = 0;
    for_each_edge(part, [=, &count, shift = shift_, times = times_](
                            NodeId row, NodeId neighbor, uint64_t id) {
      const uint64_t position = cursors[row >> shift]++;
      rows[position] = row & ((1 << shift) - 1);
      neighbors[position] = neighbor;
      ids[position] = static_cast<Id>(id);
      if (!times.values.empty()) {
        keys[position] = times.values[times.of_neighbors ? neighbor : id];
      }
      ++count;
    });
    return count;
  }

  bool has_wide_ids() const { return csr_.id_bytes() == 8; }

  absl::StatusOr<Csr> Sort(Job& job) &&;

 private:
  // Sorts the buckets [first, last) and fills in their rows' offsets. Returns
  // whether every edge id ended up equal to its position.
  template <class Entry, class Id>
  absl::StatusOr<bool> SortBuckets(size_t first, size_t last, Job& job) const;

  Csr csr_;
  TimeKeys times_;
  int shift_ = 0;  // A row's bucket is `row >> shift_`.
  Buffer rows_;    // Each edge's row within its bucket, as uint16 by position.
  Buffer keys_;    // Each edge's time, as int64 by position; empty if untimed.
  // cursors_[part][bucket] is first a count of edges, and then the next
  // position to write.
  std::vector<std::vector<uint64_t>> cursors_;
  // The first position of each bucket, followed by the number of edges.
  std::vector<uint64_t> starts_;
};

}  // namespace internal

// Builds a CSR from edges that come in `parts` parts, on the job's threads.
// `for_each_edge(part, visit)` must call `visit(row, neighbor, edge id)` for
// each edge of that part, with all three in range. It is called twice for each
// part, and must give the same edges both times. The job advances by two units
// for each edge.
absl::StatusOr<Csr> BuildCsr(const CsrLayout& layout, size_t parts,
                             const auto& for_each_edge, Job& job) {
  AG_ASSIGN_OR_RETURN(auto buckets, internal::Buckets::Create(layout, parts));
  AG_RETURN_IF_ERROR(job.ForEach(parts, [&](size_t part) {
    buckets.Count(part, for_each_edge);
    return absl::OkStatus();
  }));
  buckets.AssignPositions();
  AG_RETURN_IF_ERROR(job.ForEach(parts, [&](size_t part) {
    return job.Advance(buckets.has_wide_ids()
                           ? buckets.Scatter<uint64_t>(part, for_each_edge)
                           : buckets.Scatter<uint32_t>(part, for_each_edge));
  }));
  return std::move(buckets).Sort(job);
}

// Builds a CSR on the calling thread, from a single part whose edges
// `for_each_edge(visit)` gives.
absl::StatusOr<Csr> BuildCsr(const CsrLayout& layout,
                             const auto& for_each_edge) {
  Job job;
  return BuildCsr(
      layout, 1, [&](size_t, auto visit) { for_each_edge(visit); }, job);
}

// SortRows returns `csr` with its rows sorted, and Transpose returns the CSR of
// the opposite direction, also with sorted rows. Both validate `csr` first.
absl::StatusOr<Csr> SortRows(const Csr& csr, const TimeKeys& times, Job& job);
absl::StatusOr<Csr> Transpose(const Csr& csr, const TimeKeys& times, Job& job);

// Returns the most memory that either of them takes.
uint64_t MemoryToSort(const Csr& csr, bool by_time);

// Returns `csr` with its rows sorted by neighbor. It shares the arrays of `csr`
// if they are in that order already.
absl::StatusOr<Csr> SortedByNeighbor(Csr csr);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_
