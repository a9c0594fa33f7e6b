// What can be asked of a graph, embedded or remote. A query refers to its
// caller's arrays, which must not change until it is answered.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_
#define AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/schema.h"

namespace aethergraph {

inline constexpr int64_t kAllNeighbors = -1;
inline constexpr size_t kMaxHops = 128;

// What stays the same from batch to batch.
struct SamplingOptions {
  // For each edge type, or once for all of them: the number of neighbors to
  // draw at each hop.
  std::vector<std::vector<int64_t>> fanouts;
  Direction direction = Direction::kIn;
  bool replace = false;
  uint32_t seed_type = 0;
  // The attributes to gather, from every type that has them. Unset: all.
  std::optional<std::vector<std::string>> attributes;

  absl::Status Check(const Schema& schema) const;

  // These need a successful Check.
  size_t hops() const { return fanouts.empty() ? 0 : fanouts[0].size(); }
  int64_t fanout(uint32_t edge_type, size_t hop) const {
    return fanouts[fanouts.size() == 1 ? 0 : edge_type][hop];
  }
  bool Gathers(std::string_view attribute) const;
};

// The same query of the same snapshot always gives the same bytes.
struct SampleQuery {
  const SamplingOptions* options = nullptr;
  std::span<const int64_t> seeds;
  uint64_t random_seed = 0;
};

// Answered by int64 ids, in the order of the row. A live row that is not timed
// is sorted.
struct NeighborsQuery {
  uint32_t edge_type = 0;
  Direction direction = Direction::kOut;
  int64_t node = 0;
};

// Answered by an int64 for each node.
struct DegreesQuery {
  uint32_t edge_type = 0;
  Direction direction = Direction::kOut;
  std::span<const int64_t> nodes;
};

// Answered by a bool for each pair.
struct HasEdgesQuery {
  uint32_t edge_type = 0;
  std::span<const int64_t> src;
  std::span<const int64_t> dst;
};

// Answered by a row for each id, in the stored type.
struct FeaturesQuery {
  TypeId type;
  std::string_view name;
  std::span<const int64_t> ids;
};

using Query = std::variant<SampleQuery, NeighborsQuery, DegreesQuery,
                           HasEdgesQuery, FeaturesQuery>;

struct Description {
  Schema schema;
  uint64_t epoch = 0;
  uint64_t bytes = 0;  // Of the indexes and columns.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_
