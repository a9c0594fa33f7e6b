#ifndef AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_
#define AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Maps between a type's node ids and their external ids: the strings or sparse
// integers that named the nodes in the input. It covers the nodes below size().
// It is immutable, and looks up both ways directly in its arrays.
//
// The arrays may map files that have not been validated, so every read checks
// the values that it uses.
struct IdMap {
  // Returns a map that covers no node.
  static IdMap Empty(ExternalIds kind);

  ExternalIds kind() const;
  // The number of nodes that the map covers, and how many of those have an id.
  uint64_t size() const { return ends.rows() > 0 ? ends.rows() : ids.rows(); }
  uint64_t num_ids() const { return order.rows() > 0 ? order.rows() : size(); }
  uint64_t bytes() const {
    return ids.data.size() + ends.data.size() + order.data.size();
  }

  // Checks that the arrays have the right element types and consistent lengths.
  absl::Status CheckShape() const;

  // Returns the external id of `node`, which must be below size(): its text, or
  // the eight bytes of its integer.
  absl::StatusOr<std::string_view> IdOf(uint64_t node) const;
  // Returns that id as a message shows it.
  std::string TextOf(uint64_t node) const;
  absl::StatusOr<bool> HasId(uint64_t node) const;
  // Returns the node that has the external `id`, given in the form that IdOf
  // returns, or nullopt if there is none.
  absl::StatusOr<std::optional<NodeId>> Find(std::string_view id) const;

  // Returns the node whose external id has `rank` smaller ones.
  absl::StatusOr<NodeId> NodeAt(uint64_t rank) const;
  // Compares two external ids, as `order` does.
  std::strong_ordering Compare(std::string_view a, std::string_view b) const;

  // Returns the map for a renumbered graph. Its node i was `old_nodes[i]`, and
  // the old node j becomes `new_nodes[j]`.
  absl::StatusOr<IdMap> Permuted(std::span<const int64_t> old_nodes,
                                 std::span<const NodeId> new_nodes) const;

  // The external ids in node order: an int64 or uint64 for each node, or, as
  // uint8, the UTF-8 of all the texts end to end.
  Array ids;
  // The offset in `ids` at which each node's text ends; empty for integer ids.
  Array ends = {DType::kUInt64, {0}, {}};
  // The nodes in ascending order of external id, with text compared bytewise.
  // It is empty if the nodes are in that order already. Otherwise, a node that
  // it omits has no external id.
  Array order = {DType::kUInt32, {0}, {}};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_
