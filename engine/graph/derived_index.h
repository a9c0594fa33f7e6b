// Indexes that sampling by time or by weight needs, but that are not stored in
// files. Each is built from a base on first use, and kept as long as that base.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
#define AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/graph/csr.h"
#include "engine/graph/public_edge_ids.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"
#include "engine/os/process.h"

namespace aethergraph {

// Identifies a derived index: one direction of an edge type, with the
// attributes by which a query wants its rows sorted and weighted.
struct EdgeOrder {
  bool operator==(const EdgeOrder&) const = default;

  uint32_t type = 0;
  Direction direction = Direction::kIn;
  // An attribute of the edges or of the neighbors.
  std::optional<ColumnId> time = {};
  std::optional<ColumnId> weight = {};
};

// A CSR in the order that an EdgeOrder asks for, with the prefix sums of its
// weights.
struct DerivedIndex {
  // Sorts the rows of `csr` by `times`, unless those are empty, and sums
  // `weights`, unless that is null. `weights` is indexed by edge id.
  // `public_ids` is used only to name an edge in an error.
  static absl::StatusOr<DerivedIndex> Build(const Csr& csr,
                                            const TimeKeys& times,
                                            const Array* weights,
                                            const PublicEdgeIds& public_ids);

  Csr csr;
  Buffer weight_sums;  // uint64[edges + 1]; see weights.h.
};

// The cache of one base's derived indexes. Thread-safe. Finding an index that
// has been built takes no lock.
class DerivedIndexes {
 public:
  // Returns the index for `order`, calling `build` if it is not cached. An
  // error from `build` is cached too, unless it is RESOURCE_EXHAUSTED.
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

  // A linked list, newest first. Readers reach its head through `newest_`.
  std::unique_ptr<const Entry> entries_
      ABSL_GUARDED_BY(ForkSafeMutex<DerivedIndexes>());
  std::atomic<const Entry*> newest_ = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
