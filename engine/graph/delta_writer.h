// Applies a batch of insertions or deletions to one direction of an edge type.
//
// The batch is sorted and applied row by row, a block of rows at a time. As in
// the sampler, each pass over a block prefetches what the next will read.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_
#define AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/delta.h"
#include "engine/graph/edge_change.h"
#include "engine/memory/arena.h"

namespace aethergraph {

// Fails if one delta cannot give ids to `count` edges.
absl::Status CheckIdsInDelta(uint64_t count);

// Changes a Delta. Only the arena's writer thread may use it. An error means
// that the base is damaged, and leaves the delta unusable.
class DeltaWriter {
 public:
  // Hears of each edge that is really inserted or deleted. `time` is zero
  // unless entries are timed.
  using Listener = absl::FunctionRef<void(NodeId row, NodeId neighbor,
                                          uint64_t id, int64_t time)>;

  // `base_times` has the time of each edge of the base, by id, if entries are
  // timed.
  DeltaWriter(const Csr& base, std::span<const int64_t> base_times,
              Delta& delta, EntryKind kind, Arena& arena, Listener listener)
      : base_(base),
        base_times_(base_times),
        delta_(delta),
        kind_(kind),
        arena_(arena),
        listener_(listener) {}

  // Inserts the edges. If the edge type is not timed, a pair that already
  // exists, or that came earlier in the batch, is skipped. The edge with index
  // i gets the id `first_id + i`, or none if `first_id` is kNoEdgeId, and the
  // time times[i], if entries are timed.
  absl::Status Insert(std::span<const EdgeChange> changes, uint64_t first_id,
                      std::span<const int64_t> times);

  // Deletes all the edges between each pair.
  absl::Status Delete(std::span<const EdgeChange> changes);

  // Deletes at most one edge between each pair. For the pair with index i, that
  // is the edge with ids[i] if it is among them, and otherwise the first one
  // with times[i]. With `any_time`, one with another time will do as a last
  // resort.
  absl::Status DeleteOne(std::span<const EdgeChange> changes,
                         std::span<const uint64_t> ids,
                         std::span<const int64_t> times, bool any_time);

  // Deletes the edges before `time`, from rows whose entries must be timed.
  // Returns a time that no remaining edge is earlier than.
  //
  // `row_times` has, for each row, a time that none of its edges is earlier
  // than. Only the rows that it does not rule out are read, and it is updated
  // for those.
  absl::StatusOr<int64_t> DeleteBefore(int64_t time,
                                       std::span<int64_t> row_times);

 private:
  template <class Entry>
  class RowEraser;

  // Opens at most kLiveBlock rows, whose `nodes` ascend, and calls
  // `change(adjacency, rows)`. That may replace the roots of the rows' trees,
  // which are then stored in the delta.
  absl::Status ChangeBlock(std::span<const NodeId> nodes, const auto& change);
  // Calls `change(adjacency, row, changes of that row)` likewise, for each row
  // that has changes. Before the rows of a block, it calls `prepare(adjacency,
  // rows, changes of each)`.
  absl::Status ChangeRows(std::span<const EdgeChange> changes,
                          const auto& prepare, const auto& change);
  void PrefetchLatestTimes(std::span<const LiveRow> rows) const;
  // Returns how many edges of a timed base row come before a new edge with
  // this time.
  uint32_t PlaceOfTime(const Row& row, int64_t time) const;
  // Returns the time of a base edge. A damaged id gives an arbitrary time, and
  // is reported if that edge is deleted.
  int64_t BaseTime(uint64_t id) const {
    return id < base_times_.size() ? base_times_[id] : 0;
  }
  // Returns how many of each row's remaining base edges, from its oldest on,
  // have a time for which `stays(row, time)` is false.
  std::array<uint32_t, kLiveBlock> CountExpired(std::span<const LiveRow> rows,
                                                const auto& stays) const;
  // Moves `unused_ids_` into the delta, and returns `damage_`.
  absl::Status Finish();

  const Csr& base_;
  const std::span<const int64_t> base_times_;
  Delta& delta_;
  const EntryKind kind_;
  Arena& arena_;
  const Listener listener_;
  std::vector<uint64_t> unused_ids_;  // Of deleted edges and skipped inserts.
  absl::Status damage_;               // The first bad entry met in the base.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DELTA_WRITER_H_
