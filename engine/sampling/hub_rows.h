// The rows of a block that are too costly to patch for one weighted draw. Each
// is read as a SummedRow instead, which gives the same result.
//
// A SummedRow needs the sums of its base row. The derived index has those,
// unless a weight in the row has been overwritten or its scale has changed.
// They are then computed here, and kept until a weight of the type is updated.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_HUB_ROWS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_HUB_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/sampling/edge_values.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/summed_row.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class HubRows {
 public:
  // A row with fewer edits is patched faster than its trees are searched.
  static constexpr uint64_t kMinEdits = 256;

  // Whether drawing `fanout` edges from the trees is faster than patching a row
  // with `edits` edits.
  static bool IsWorthIt(uint64_t edits, uint64_t fanout) {
    constexpr uint64_t kEditsForOneDraw = 16;
    return edits >= kMinEdits && edits / kEditsForOneDraw > fanout;
  }

  // Removes all rows.
  void Reset();

  // Adds `row`, which `live` opened for the frontier's node `node_index`. The
  // order must be the stored one. Returns false if it has to be patched.
  bool Add(const Frontier& frontier, const OrderedEdges& index, ColumnId weight,
           const Adjacency& live, const LiveRow& row, uint32_t node_index);

  // Sets the added rows among `rows`, narrowed by time.
  absl::Status Locate(const Frontier& frontier, const OrderedEdges& index,
                      std::span<Row> rows);

  // Returns the sums of a range of positions in one of those rows.
  SummedRow SumsOf(const Row& positions) const;

  // Does what Adjacency::Resolve does, for positions in those rows.
  absl::Status Resolve(std::span<uint64_t> positions, NodeId* neighbors) const;

 private:
  // Past this many bytes, the sums of base rows are forgotten, unless they are
  // those of a single row.
  static constexpr uint64_t kMaxBaseSumsBytes = uint64_t{32} << 20;

  // The sums of a base row, for the epochs from `first_epoch` on at which the
  // weights have this version.
  struct BaseSums {
    uint64_t bytes() const { return sums.size() + 2 * sizeof(BaseSums); }

    uint64_t version;
    uint64_t first_epoch;
    WeightScale scale;
    Buffer sums;
    bool overflow;  // See SummedRow::Parts.
  };
  // An edge type, a direction, the position of the weights, and a node.
  using RowKey = std::tuple<uint32_t, Direction, size_t, NodeId>;

  // Reads all the weights of the row.
  static absl::StatusOr<BaseSums> SumBase(const Snapshot& snapshot,
                                          ColumnId weight,
                                          const Adjacency& live,
                                          const LiveRow& row);

  // These have an element for each row.
  std::vector<SummedRow> summed_;
  std::vector<uint32_t> node_indexes_;
  std::vector<Row> located_;  // The whole rows, as `live_` has located them.
  LiveRows live_rows_;

  Adjacency live_{EmptyCsr()};
  EdgeValues values_;
  std::map<RowKey, BaseSums> base_sums_;
  uint64_t base_sums_bytes_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_HUB_ROWS_H_
