// Rows of a derived index, with the edges that were inserted and deleted since
// it was built put in their places.
//
// A patched row is a list of runs. Each run is a stretch of the index or one
// edge that the index lacks. If the index has the row a b c d, and c has been
// deleted and x inserted after a, the runs are [a] [x] [b] [d]. The row has the
// same order and the same sums of weights as it will in the index of the next
// base, so a checkpoint does not change what is drawn from it.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_PATCHED_ROWS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_PATCHED_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/adjacency.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/hub_rows.h"
#include "engine/sampling/tagged_position.h"

namespace aethergraph {

// One patched row. It is also a view of the prefix sums of its weights, as
// weights.h has them, if the index has any.
struct PatchedRow {
  struct Run {
    // The `position` of a run that is not a stretch of the index.
    static constexpr uint64_t kNotInIndex = UINT64_MAX;

    uint64_t rank;  // The number of edges in the row's earlier runs.
    uint64_t sum;   // The sum of their shares.
    uint64_t position = kNotInIndex;  // Where the stretch starts in the index.
    // The edge, if the run is not a stretch.
    uint64_t id = 0;
    NodeId neighbor = 0;
  };

  // Returns the last run whose `member` is at most `value`.
  const Run& LastRunUpTo(uint64_t Run::* member, uint64_t value) const {
    const Run* run = runs.data();
    for (size_t count = runs.size(); count > 1; count -= count / 2) {
      run += __builtin_unpredictable(run[count / 2].*member <= value)
                 ? count / 2
                 : 0;
    }
    return *run;
  }

  // The number of sums, which is one more than the number of edges.
  size_t size() const { return runs.back().rank + 1 - first; }

  // Returns the sum of the shares before the view's edge `i`.
  uint64_t operator[](uint64_t i) const {
    const uint64_t rank = first + i;
    const Run& run = LastRunUpTo(&Run::rank, rank);
    if (run.position == Run::kNotInIndex) return run.sum;
    return run.sum + index_sums[run.position + rank - run.rank] -
           index_sums[run.position];
  }

  // An empty run ends the list, and so holds the row's totals.
  std::span<const Run> runs;
  Row in_index;  // The part of the index that the stretches lie in.
  const uint64_t* index_sums = nullptr;
  uint64_t first = 0;  // The rank at which the view starts.
};

// Does for a patched row what its namesake in weights.h does.
uint64_t FindWeighted(const PatchedRow& row, uint64_t point);

// A block of patched rows, whose edges each have a TaggedPosition.
class PatchedRows {
 public:
  // Removes all rows, and makes room for `runs` runs.
  absl::Status Reset(size_t runs);

  // Adds a run to the row that the next call of EndRow makes.
  void AddRun(const PatchedRow::Run& run) { runs_[end_of_runs_++] = run; }
  // Makes a row of the runs added since the last call, and returns its
  // positions.
  Row EndRow(const Row& in_index, const uint64_t* index_sums);

  // The rows that have no runs. Reset leaves them.
  HubRows& hubs() { return hubs_; }
  const HubRows& hubs() const { return hubs_; }

  // Returns the rest of a row that has runs, from one of its positions on.
  PatchedRow From(uint64_t position) const {
    const TaggedPosition parts = TaggedPosition::Decode(position);
    PatchedRow row = rows_[parts.row];
    row.first = parts.rank;
    return row;
  }

  // Does what `index.Resolve` does, for positions of all kinds.
  absl::Status Resolve(const Adjacency& index, std::span<uint64_t> positions,
                       NodeId* neighbors);

 private:
  std::vector<PatchedRow> rows_;
  Scratch<PatchedRow::Run> runs_;
  size_t end_of_rows_ = 0;  // The number of runs that belong to `rows_`.
  size_t end_of_runs_ = 0;
  // The positions being resolved that are not in the index, with their runs.
  std::vector<std::pair<size_t, const PatchedRow::Run*>> not_in_index_;
  HubRows hubs_;
  // The positions being resolved that are in hubs, with their indexes and then
  // their neighbors.
  std::vector<uint64_t> hub_positions_;
  std::vector<size_t> hub_indexes_;
  std::vector<NodeId> hub_neighbors_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_PATCHED_ROWS_H_
