// Indexes that sampling by time or by weight needs, but that are not stored in
// files. Each is built from a base on first use, and kept as long as that base.

#ifndef AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
#define AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/graph/csr.h"
#include "engine/graph/public_edge_ids.h"
#include "engine/graph/schema.h"
#include "engine/graph/stale_rows.h"
#include "engine/graph/weights.h"
#include "engine/memory/array.h"
#include "engine/os/process.h"
#include "engine/threads/lazy.h"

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
  // What an index is built from.
  struct Source {
    Csr csr;
    // The int64 times to sort the rows by; see TimeKeys. If it is empty, the
    // rows keep their order.
    Buffer times = {};
    bool of_neighbors = false;
    std::optional<Array> weights = {};  // Indexed by edge id.
    PublicEdgeIds public_ids;  // Used only to name an edge in an error.
  };

  static absl::StatusOr<DerivedIndex> Build(const Source& source, Job& job);

  const WeightScale& ScaleOf(NodeId row) const {
    return weight_scales.As<WeightScale>()[row];
  }

  Csr csr;
  // These two are empty if there are no weights; see weights.h.
  Buffer weight_sums;    // uint64[edges + 1]
  Buffer weight_scales;  // WeightScale[rows]
  // It is shared so that a cache can tell this index from any later one.
  std::shared_ptr<StaleRows> stale;
};

// The cache of one base's derived indexes. Thread-safe. Finding an index that
// has been asked for before takes no lock.
class DerivedIndexes {
 public:
  // Returns the place of the index for `order`, and notes that it is in use.
  Lazy<DerivedIndex>& Use(const EdgeOrder& order);

  // Returns the orders that have been used since the last call of ForgetUses.
  std::vector<EdgeOrder> Used() const;
  void ForgetUses();

 private:
  struct Entry {
    const EdgeOrder order;
    std::unique_ptr<Entry> older = nullptr;
    std::atomic<bool> used = false;
    Lazy<DerivedIndex> index{std::nullopt};
  };

  Entry* Find(const EdgeOrder& order) const;

  // A linked list, newest first. Readers reach its head through `newest_`.
  std::unique_ptr<Entry> entries_
      ABSL_GUARDED_BY(ForkSafeMutex<DerivedIndexes>());
  std::atomic<Entry*> newest_ = nullptr;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_DERIVED_INDEX_H_
