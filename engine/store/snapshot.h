#ifndef AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
#define AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/graph/adjacency.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

// The edges, counts and attributes of a graph as of one epoch. Every read goes
// through one. Immutable and thread-safe.
class Snapshot {
 public:
  Snapshot(StaticGraph base, uint64_t epoch)
      : base_(std::move(base)), epoch_(epoch) {}

  uint64_t epoch() const { return epoch_; }
  const Schema& schema() const { return base_.schema(); }
  const StaticGraph& base() const { return base_; }

  // Valid as long as the snapshot. `edge_type` exists.
  absl::StatusOr<Adjacency> Edges(uint32_t edge_type,
                                  Direction direction) const {
    AG_ASSIGN_OR_RETURN(const Csr* index,
                        base_.topology(edge_type).Index(direction));
    return Adjacency(*index);
  }

  // Copies the attribute's rows for `ids`, which exist, to `out`.
  template <class Id>
  void Gather(TypeId type, size_t attribute, std::span<const Id> ids,
              std::span<std::byte> out) const {
    GatherRows(base_.column(type, attribute), ids, out);
  }

 private:
  const StaticGraph base_;
  const uint64_t epoch_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_SNAPSHOT_H_
