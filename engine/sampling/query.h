// What can be asked of a graph, embedded or remote. A query refers to its
// caller's arrays, which must not change until it is answered.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_
#define AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/derived_index.h"
#include "engine/graph/schema.h"
#include "engine/graph/time_search.h"

namespace aethergraph {

inline constexpr int64_t kAllNeighbors = -1;
inline constexpr size_t kMaxHops = 128;

enum class Subgraph : uint8_t {
  kDirectional,    // The edges that were drawn.
  kBidirectional,  // And their reverses, in the type of Schema::ReverseOf.
  kInduced,        // All eligible edges among the nodes that were drawn.
};

// At every hop, only edges up to the time of the tree's seed are eligible.
struct TimeOptions {
  TimeRange RangeAt(int64_t seed_time) const {
    if (!inclusive && seed_time == INT64_MIN) return {1, 0};
    TimeRange range = {.last = inclusive ? seed_time : seed_time - 1};
    if (window && seed_time > INT64_MIN + *window) {
      range.first = seed_time - *window;
    }
    return range;
  }

  // One int64 an edge, or else a node, which then gives its time to the edges
  // that reach it. Types without the attribute are not restricted.
  std::string attribute;
  bool latest = false;  // Take the latest; of equal times, the higher edge id.
  bool inclusive = true;  // Whether the seed's own time is eligible.
  std::optional<int64_t> window = {};  // How much older an edge may be.
};

enum class Negatives : uint8_t {
  kNone,
  kBinary,   // Random pairs.
  kTriplet,  // Random destinations for each link's source.
};

struct LinkOptions {
  uint64_t NegativesFor(uint64_t links) const;
  // The node types of the sources and of the destinations.
  std::array<uint32_t, 2> EndTypes(const Schema& schema) const;

  uint32_t edge_type = 0;
  Negatives negatives = Negatives::kNone;
  double amount = 1;  // For each link. Whole, for triplets.
  // No negative is an edge of the type, a link of the batch or a loop.
  bool strict = false;
  // No hop takes a copy of one of the batch's links, or of its reverse.
  bool exclude_targets = false;
  // In place of `edge_type`, for a relation that the graph does not have.
  std::optional<std::array<uint32_t, 2>> end_types = {};
};

// What stays the same from batch to batch.
struct SamplingOptions {
  // For each edge type, or once for all of them: the number of neighbors to
  // draw at each hop. A type whose list is empty or missing draws none.
  std::vector<std::vector<int64_t>> fanouts;
  Direction direction = Direction::kIn;
  bool replace = false;
  uint32_t seed_type = 0;
  // The attributes to gather, from every type that has them. Unset: all.
  std::optional<std::vector<std::string>> attributes = {};
  // Whether each seed grows a tree that shares no node with the others. With
  // times, it always does.
  bool disjoint = false;
  Subgraph subgraph = Subgraph::kDirectional;
  std::optional<TimeOptions> time = {};
  // One number an edge. Types without it are drawn uniformly.
  std::optional<std::string> weight_attribute = {};
  std::optional<LinkOptions> links = {};  // In place of `seed_type`.

  absl::Status Check(const Schema& schema) const;

  // These need a successful Check.
  size_t hops() const;
  int64_t fanout(uint32_t edge_type, size_t hop) const;
  bool Gathers(std::string_view attribute) const;
  bool has_trees() const { return disjoint || time.has_value(); }
  TypeId input_type() const {
    if (!links) return {Kind::kNode, seed_type};
    if (links->end_types) return {Kind::kNode, links->end_types->front()};
    return {Kind::kEdge, links->edge_type};
  }
  std::optional<ColumnId> TimeOf(const Schema& schema, TypeId type) const;
  EdgeOrder OrderOf(const Schema& schema, uint32_t edge_type) const;
};

// The same query of the same snapshot always gives the same bytes.
struct SampleQuery {
  absl::Status Check(const Schema& schema) const;

  const SamplingOptions* options = nullptr;
  std::span<const int64_t> seeds;  // Of links, the sources.
  uint64_t random_seed = 0;
  std::span<const int64_t> destinations = {};
  // One a seed, if the options have a time. Seeds that have their own need
  // none.
  std::span<const int64_t> times = {};
  // If not empty, the nodes that the ends of negatives are drawn from, as long
  // as one of them will do.
  std::span<const int64_t> source_candidates = {};
  std::span<const int64_t> destination_candidates = {};
  // After the candidates, any node may be drawn but these: bit v % 8 of byte
  // v / 8 bars node v.
  std::string_view barred_sources = {};
  std::string_view barred_destinations = {};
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

// Answered by kOrder and kPartitions, from Rabbit Order.
struct PartitionsQuery {
  uint32_t threads = 0;  // At most, and by default, one for each core.
};

// Answered by an integer for each node; or by their UTF-8, end to end, with an
// int64 for each in kEnds that says where it ends.
struct ExternalIdsQuery {
  uint32_t node_type = 0;
  std::span<const int64_t> nodes;
};

// Answered by the node of each external id, or -1 if there is none.
struct NodesQuery {
  uint32_t node_type = 0;
  std::span<const int64_t> numbers;  // Of uint64 ids, the bits.
  std::vector<std::string_view> texts = {};
};

using Query =
    std::variant<SampleQuery, NeighborsQuery, DegreesQuery, HasEdgesQuery,
                 FeaturesQuery, PartitionsQuery, ExternalIdsQuery, NodesQuery>;

struct Description {
  Schema schema;
  uint64_t epoch = 0;
  uint64_t bytes = 0;    // Of the indexes and columns.
  bool on_disk = false;  // Whether any attribute is read by io_uring.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_
