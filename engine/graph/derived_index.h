// Indexes that sampling by time or weight needs and files do not hold. Each is
// built from a base on first use, and kept as long as the base.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
#define AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/graph/csr.h"
#include "engine/graph/public_edge_ids.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

// One direction of an edge type, as a request wants to read it.
struct EdgeOrder {
  bool operator==(const EdgeOrder&) const = default;

  uint32_t type = 0;
  Direction direction = Direction::kIn;
  std::optional<ColumnId> time = {};  // Of the edges, or of the neighbors.
  std::optional<ColumnId> weight = {};
};

struct DerivedIndex {
  // Sorts the rows of `csr` by `times`, if there are any, and sums `weights`,
  // which are by edge id, if there are any.
  static absl::StatusOr<DerivedIndex> Build(const Csr& csr,
                                            const TimeKeys& times,
                                            const Array* weights,
                                            const PublicEdgeIds& public_ids);

  Csr csr;
  Buffer weight_sums;  // uint64[edges + 1]; see weights.h.
};

// Thread-safe. Finding an index that has been built takes no lock.
class DerivedIndexes {
 public:
  absl::StatusOr<const DerivedIndex*> Get(
      const EdgeOrder& order,
      absl::FunctionRef<absl::StatusOr<DerivedIndex>()> build);

 private:
  struct Entry {
    EdgeOrder order;
    absl::StatusOr<DerivedIndex> index;
    std::unique_ptr<const Entry> older;
  };

  const Entry* Find(const EdgeOrder& order) const;

  std::unique_ptr<const Entry> entries_;  // Under ForkSafeMutex.
  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
