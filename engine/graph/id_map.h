#ifndef AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_
#define AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

// The external ids of a type's first nodes: the strings or sparse integers that
// its input named them by. It works both ways in place, and is immutable.
//
// The arrays may be mapped files that nobody has checked, so reads check what
// they use.
struct IdMap {
  ExternalIds kind() const;
  uint64_t size() const { return ends.rows() > 0 ? ends.rows() : ids.rows(); }
  uint64_t num_ids() const { return order.rows() > 0 ? order.rows() : size(); }
  uint64_t bytes() const {
    return ids.data.size() + ends.data.size() + order.data.size();
  }

  // That the arrays have their types, and lengths that fit one another.
  absl::Status CheckShape() const;

  // The text, or the eight bytes of the integer. `node` is below size().
  absl::StatusOr<std::string_view> IdOf(uint64_t node) const;
  absl::StatusOr<bool> HasId(uint64_t node) const;
  // For an id in that same form.
  absl::StatusOr<std::optional<NodeId>> Find(std::string_view id) const;

  // For the graph in which node i is this one's `old_nodes[i]`, and node j is
  // called `new_nodes[j]`.
  absl::StatusOr<IdMap> Permuted(std::span<const int64_t> old_nodes,
                                 std::span<const NodeId> new_nodes) const;

  // By node: int64 or uint64; or as uint8, their UTF-8 end to end.
  Array ids;
  Array ends = {DType::kUInt64, {0}, {}};  // For text: where each node's ends.
  // The nodes by ascending id, text bytewise. Empty if that is their own order.
  // A node that it leaves out has no id.
  Array order = {DType::kUInt32, {0}, {}};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_ID_MAP_H_
