#ifndef AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_
#define AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/base/cancel.h"
#include "engine/graph/csr.h"
#include "engine/graph/public_edge_ids.h"
#include "engine/graph/time_table.h"
#include "engine/threads/lazy.h"

namespace aethergraph {

// The directions in which an edge type's CSRs are stored. Manifests hold these
// values, so they must never change.
enum class Indexes : uint8_t { kIn = 1, kOut = 2, kBoth = 3 };

absl::StatusOr<Indexes> ParseIndexes(std::string_view name);

constexpr bool Includes(Indexes indexes, Direction direction) {
  return indexes !=
         (direction == Direction::kIn ? Indexes::kOut : Indexes::kIn);
}

// Returns `cancelled` if building an index of `csr` takes long enough to be
// worth a thread of its own; see Lazy::Get.
inline std::optional<Cancelled> IfLarge(const Csr& csr,
                                        std::optional<Cancelled> cancelled) {
  return csr.num_edges() > (1 << 18) ? cancelled : std::nullopt;
}

// The edges of one type, with a CSR (an "index") for each direction. It is
// thread-safe and logically immutable: a missing index is built from the other
// on first use.
class Topology {
 public:
  // The data from which a Topology is made.
  struct Parts {
    std::optional<Csr>& index(Direction direction) {
      return direction == Direction::kIn ? in : out;
    }

    std::optional<Csr> in;  // At least one of `in` and `out` must be set.
    std::optional<Csr> out;
    bool symmetric = false;  // If set, `out` serves both directions.
    // Each edge's time, as int64 by edge id; empty unless rows are in time
    // order.
    Buffer times;
    PublicEdgeIds public_ids;
  };

  explicit Topology(Parts parts);

  // Returns the index of `direction`, and builds it if necessary. The pointer
  // is valid as long as the topology.
  absl::StatusOr<const Csr*> Index(
      Direction direction, std::optional<Cancelled> cancelled = {}) const;

  // Returns the index of `direction` if it exists already, or else null.
  const Csr* IndexIfBuilt(Direction direction) const {
    return indexes_[Slot(direction)].IfBuilt();
  }

  // Returns the position of the edge with this id in the index of `direction`,
  // which must exist, or nullopt if no edge there has the id. Unless ids are
  // positions, the first call builds a table with an entry for each id.
  absl::StatusOr<std::optional<uint64_t>> PositionOf(
      Direction direction, uint64_t id,
      std::optional<Cancelled> cancelled = {}) const;

  // Returns the time table of the index of `direction`, which must exist, or
  // null if its rows are not in time order. The first call builds the table.
  // It is optional, so it is refused if it would take half of the memory left.
  absl::StatusOr<const TimeTable*> Times(Direction direction,
                                         Cancelled cancelled) const;

  bool symmetric() const { return symmetric_; }
  const PublicEdgeIds& public_ids() const { return public_ids_; }
  // Returns an index that exists already, preferring that of the out-edges.
  const Csr& any() const;
  uint64_t bytes() const;

 private:
  size_t Slot(Direction direction) const {
    return symmetric_ || direction == Direction::kOut ? 1 : 0;
  }

  const bool symmetric_;
  const Buffer times_;
  const PublicEdgeIds public_ids_;
  mutable std::array<Lazy<Csr>, 2> indexes_;
  // For each index, a table of one more than the position of each id, or else
  // zero.
  mutable std::array<Lazy<Buffer>, 2> positions_;
  mutable std::array<Lazy<TimeTable>, 2> time_tables_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_
