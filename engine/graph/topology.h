#ifndef AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_
#define AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/graph/csr.h"
#include "engine/graph/public_edge_ids.h"

namespace aethergraph {

// Which directions are stored. The numbers are stored in manifests.
enum class Indexes : uint8_t { kIn = 1, kOut = 2, kBoth = 3 };

absl::StatusOr<Indexes> ParseIndexes(std::string_view name);

constexpr bool Includes(Indexes indexes, Direction direction) {
  return indexes !=
         (direction == Direction::kIn ? Indexes::kOut : Indexes::kIn);
}

// The edges of one type, indexed in either direction. Thread-safe and, to its
// users, immutable: a missing index is built from the other on first use.
class Topology {
 public:
  struct Parts {
    std::optional<Csr>& index(Direction direction) {
      return direction == Direction::kIn ? in : out;
    }

    std::optional<Csr> in;  // At least one of the two.
    std::optional<Csr> out;
    bool symmetric = false;  // `out` serves both directions.
    Buffer times;            // int64 by edge id, if rows are in time order.
    PublicEdgeIds public_ids;
  };

  explicit Topology(Parts parts);

  // Valid as long as the topology.
  absl::StatusOr<const Csr*> Index(Direction direction) const;

  // The index if it exists already, else null.
  const Csr* Built(Direction direction) const {
    return built_[Slot(direction)].load(std::memory_order_acquire);
  }

  bool symmetric() const { return symmetric_; }
  const PublicEdgeIds& public_ids() const { return public_ids_; }
  const Csr& any() const;
  uint64_t bytes() const;

 private:
  size_t Slot(Direction direction) const {
    return symmetric_ || direction == Direction::kOut ? 1 : 0;
  }

  const bool symmetric_;
  const Buffer times_;
  const PublicEdgeIds public_ids_;
  // An index is set once, under the mutex, and then published in `built_`.
  mutable std::array<std::optional<Csr>, 2> indexes_;
  mutable std::array<std::atomic<const Csr*>, 2> built_ = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_TOPOLOGY_H_
