// Sorts edges into a CSR. They are dealt into buckets of neighboring rows, and
// then each bucket, which is about the size of a cache, is sorted on its own.
// Every large array is only streamed through, so under a MemoryBudget this is
// an external distribution sort.
//
// Rows come out ordered by time if there are times, else by neighbor, and ties
// by edge id, so neither the order of arrival nor the threads show.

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

struct CsrLayout {
  uint64_t num_rows = 0;
  uint64_t num_columns = 0;
  uint64_t num_edges = 0;
  EdgeIdSpace id_space;
  TimeKeys times;
};

// Enough to share that many edges evenly among threads.
inline size_t PartsFor(uint64_t edges) {
  return std::clamp<uint64_t>(edges >> 18, 1, 64);
}

namespace internal {

// A CSR whose edges are in their buckets, but in no order there.
class Buckets {
 public:
  static absl::StatusOr<Buckets> Create(const CsrLayout& layout, size_t parts);

  void Count(size_t part, const auto& for_each_edge) {
    uint64_t* const counts = cursors_[part].data();
    for_each_edge(part, [counts, shift = shift_](NodeId row, NodeId, uint64_t) {
      ++counts[row >> shift];
    });
  }

  // Turns the counts into positions.
  void Plan();

  // Returns the number of edges.
  template <class Id>
  uint64_t Deal(size_t part, const auto& for_each_edge) {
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
  // Returns whether every id came out equal to its position.
  template <class Entry, class Id>
  absl::StatusOr<bool> SortSome(size_t first, size_t last, Job& job) const;

  Csr csr_;
  TimeKeys times_;
  int shift_ = 0;  // From a row to its bucket.
  Buffer rows_;    // uint16 by position: the row within the bucket.
  Buffer keys_;    // int64 by position, if there are times.
  std::vector<std::vector<uint64_t>> cursors_;  // By part and bucket.
  std::vector<uint64_t> starts_;                // By bucket, and then the end.
};

}  // namespace internal

// `for_each_edge(part, visit)` calls `visit(row, neighbor, edge id)` for each
// edge of one of `parts` parts, with all three in range. It is run twice for
// each. The job advances by two for each edge.
absl::StatusOr<Csr> BuildCsr(const CsrLayout& layout, size_t parts,
                             const auto& for_each_edge, Job& job) {
  AG_ASSIGN_OR_RETURN(auto buckets, internal::Buckets::Create(layout, parts));
  AG_RETURN_IF_ERROR(job.ForEach(parts, [&](size_t part) {
    buckets.Count(part, for_each_edge);
    return absl::OkStatus();
  }));
  buckets.Plan();
  AG_RETURN_IF_ERROR(job.ForEach(parts, [&](size_t part) {
    return job.Advance(buckets.has_wide_ids()
                           ? buckets.Deal<uint64_t>(part, for_each_edge)
                           : buckets.Deal<uint32_t>(part, for_each_edge));
  }));
  return std::move(buckets).Sort(job);
}

// In one part, `for_each_edge(visit)`, on this thread.
absl::StatusOr<Csr> BuildCsr(const CsrLayout& layout,
                             const auto& for_each_edge) {
  Job job;
  return BuildCsr(
      layout, 1, [&](size_t, auto visit) { for_each_edge(visit); }, job);
}

// The edges of `csr`, which need not have been checked, with sorted rows: in
// the same direction, and in the other.
absl::StatusOr<Csr> Resort(const Csr& csr, const TimeKeys& times);
absl::StatusOr<Csr> Transpose(const Csr& csr, const TimeKeys& times, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_CSR_BUILDER_H_
