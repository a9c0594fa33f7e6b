// Makes the patched rows of patched_rows.h for a block of a frontier.
//
// Patching a row takes time proportional to its changes, times the logarithm of
// its degree. A row that the index does not cover is made whole from the live
// graph, as if all its edges had been inserted. For a weighted draw, a row with
// many changes is not patched at all; see hub_rows.h. As elsewhere in the
// sampler, each step is a pass over the whole block, so that cache misses
// overlap.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ROW_PATCHER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ROW_PATCHER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/edge_values.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/patched_rows.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class RowPatcher {
 public:
  // Patches the rows of some nodes of the frontier, from the index `first` on,
  // and returns how many nodes that was: at least one, and few enough to bound
  // the memory. `rows` are the frontier's rows in `index`, narrowed by time.
  // Those that have changed are replaced with rows of `out`, from each of which
  // `fanout` edges will be drawn.
  absl::StatusOr<size_t> Patch(const Frontier& frontier,
                               const OrderedEdges& index, size_t first,
                               uint64_t fanout, std::span<Row> rows,
                               PatchedRows& out);

 private:
  // Edges, each with its position in the index or, if the index lacks it, the
  // position of the first edge that comes after it.
  struct Edits {
    size_t size() const { return edges.size(); }
    absl::Status Resize(size_t size);

    Scratch<RowEdge> edges;
    Scratch<uint64_t> positions;
  };

  // A row to patch. Its `added` and `removed` edges are ranges of the lists of
  // those names.
  struct Change {
    uint32_t node_index;
    Row base;  // The whole row in the index. It is empty if that is of no use.
    Row added;
    Row removed;
    Row eligible = added;  // The added edges that lie in the range of time.
  };

  // Fills changes_, added_, removed_ and `hubs`, and returns how many nodes it
  // took.
  absl::StatusOr<size_t> ListChanges(const Frontier& frontier,
                                     const OrderedEdges& index, size_t first,
                                     uint64_t fanout, HubRows& hubs);
  // Appends a row to those lists.
  absl::Status ListEdits(const Adjacency& live, const LiveRow& row,
                         uint32_t node_index);
  absl::Status ListWholeRow(const Adjacency& live, const LiveRow& row,
                            uint32_t node_index);
  // Finds each row's eligible edges, and puts them in order.
  absl::Status SelectByTime(const Frontier& frontier, const OrderedEdges& index,
                            ColumnId time);
  // Sets the positions of one range of `edits` for each row, by searching an
  // index that is not in the stored order.
  absl::Status FindPositions(const OrderedEdges& index, Row Change::* range,
                             Edits& edits);
  // Sets shares_. Returns false if a row's weights now need another scale than
  // the index has, after marking all such rows as stale.
  absl::StatusOr<bool> FindShares(const Frontier& frontier,
                                  const OrderedEdges& index, ColumnId weight);
  // Merges a row's edits with `part`, the eligible part of the index's row.
  Row Merge(const Change& change, const Row& part, const OrderedEdges& index,
            PatchedRows& out) const;

  std::vector<Change> changes_;
  Edits added_;
  Edits removed_;
  Scratch<uint64_t> shares_;  // Of the added edges; zero without weights.
  EdgeValues values_;
  // The searches of FindPositions.
  Scratch<Row> ties_;
  Scratch<TimeRange> times_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_ROW_PATCHER_H_
