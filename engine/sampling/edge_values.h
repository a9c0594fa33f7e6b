#ifndef AETHERGRAPH_ENGINE_SAMPLING_EDGE_VALUES_H_
#define AETHERGRAPH_ENGINE_SAMPLING_EDGE_VALUES_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/delta.h"
#include "engine/memory/scratch.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Reads the current times and weights of a list of edges. It holds working
// memory, so only one thread at a time may use it.
class EdgeValues {
 public:
  // Sets each edge's time from `column`, an attribute of the edges or of their
  // neighbors.
  absl::Status SetTimes(const Snapshot& snapshot, ColumnId column,
                        std::span<RowEdge> edges);

  // Returns the edges' weights, which pass CheckWeights. They are valid until
  // the next call.
  absl::StatusOr<std::span<const double>> Weights(
      const Snapshot& snapshot, ColumnId column,
      std::span<const RowEdge> edges);

 private:
  // Returns the edges' values of `column`, as they are stored.
  absl::StatusOr<Array> Gather(const Snapshot& snapshot, ColumnId column,
                               std::span<const RowEdge> edges);

  Scratch<uint64_t> rows_;
  Scratch<int64_t> values_;
  Scratch<double> weights_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_EDGE_VALUES_H_
