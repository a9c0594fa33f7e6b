#ifndef AETHERGRAPH_ENGINE_STORE_ORDERED_EDGES_H_
#define AETHERGRAPH_ENGINE_STORE_ORDERED_EDGES_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/derived_index.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// One direction of an edge type, prepared for sampling by time or by weight as
// an EdgeOrder asks. It is valid as long as its snapshot.
//
// Writes maintain only the stored order, and no sums of weights. Any other
// index is derived from the base, so the sampler must patch its rows with the
// later changes.
struct OrderedEdges {
  // What `edges` has in the requested order.
  enum class Covers : uint8_t {
    kEverything,  // It has the graph as it is now.
    kBase,        // It has the base's edges, in the rows that are not stale.
    kNothing,     // It is empty, because the base lacks the times or weights.
  };

  // If the order needs a derived index, the first call builds it.
  static absl::StatusOr<OrderedEdges> Of(const Snapshot& snapshot,
                                         const EdgeOrder& order,
                                         std::optional<Cancelled> cancelled);

  // Builds for `next` the derived indexes that readers of `previous`, which has
  // the same schema, have asked for. A checkpoint calls it, so that those
  // readers need not wait for them afterwards.
  static void BuildAhead(const Snapshot& previous, const Snapshot& next);

  // Returns the prefix sums of the weights, by position, or null if there are
  // none; see weights.h.
  const uint64_t* weight_sums() const {
    return derived == nullptr ? nullptr
                              : derived->weight_sums.As<uint64_t>().data();
  }

  Adjacency edges;
  Covers covers = Covers::kEverything;
  // Whether the requested order is the one in which rows are stored.
  bool stored_order = true;
  TimeKeys times = {};
  const DerivedIndex* derived = nullptr;  // Set if `edges` is a derived index.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_ORDERED_EDGES_H_
