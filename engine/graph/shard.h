// Divides the rows of node attributes among several daemons. Shard 1 of 4 has
// the nodes 1, 5, 9 and so on, in its rows 0, 1, 2. Schema::IsSharded says
// which attributes are divided; a shard has all of everything else.

#ifndef AETHERGRAPH_ENGINE_GRAPH_SHARD_H_
#define AETHERGRAPH_ENGINE_GRAPH_SHARD_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace aethergraph {

inline constexpr uint32_t kMaxShards = 1024;

// The default stands for the whole graph, in which each id is its own row.
struct Shard {
  // Reads "I/N", as in "1/4".
  static absl::StatusOr<Shard> Parse(std::string_view text);
  // Refuses an index that is not below the count, and too many shards.
  absl::Status Check() const;
  // Refuses what only a whole graph can do, such as to "be saved".
  absl::Status CheckWhole(std::string_view action) const;

  bool whole() const { return count == 0; }
  // The difference between the ids of consecutive rows.
  uint32_t stride() const { return whole() ? 1 : count; }

  // Returns the index of the shard that has the node's rows.
  uint32_t OwnerOf(uint64_t id) const { return id % stride(); }
  bool Owns(uint64_t id) const { return OwnerOf(id) == index; }
  // Returns the node's row in the shard that owns it.
  uint64_t RowOf(uint64_t id) const { return id / stride(); }
  uint64_t IdOf(uint64_t row) const { return row * stride() + index; }
  // Returns how many of the ids below `nodes` the shard owns.
  uint64_t RowsFor(uint64_t nodes) const {
    return nodes > index ? RowOf(nodes - index - 1) + 1 : 0;
  }

  // Names it in messages, such as: shard 1/4, or: the whole graph.
  std::string Label() const;

  bool operator==(const Shard&) const = default;

  uint32_t index = 0;
  uint32_t count = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_SHARD_H_
