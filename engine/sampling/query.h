// What can be asked of a graph, embedded or remote. A query refers to its
// caller's arrays, which must not change until it is answered.
//
// `kName` and `kFields` are the names that graph.proto and Python use for a
// query and its members; see engine/base/fields.h.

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
#include "engine/graph/external.h"
#include "engine/graph/schema.h"
#include "engine/graph/time_search.h"

namespace aethergraph {

inline constexpr int64_t kAllNeighbors = -1;
inline constexpr size_t kMaxHops = 128;
// The most visits that one node's walks may make under Method::kPinsage.
inline constexpr uint64_t kMaxVisits = uint64_t{1} << 20;

enum class Subgraph : uint8_t {
  kDirectional,    // The edges that were drawn.
  kBidirectional,  // Those and their reverses; see Schema::ReverseOf.
  kInduced,        // All eligible edges among the nodes that were drawn.
};

// How each node's edges are drawn.
enum class Method : uint8_t {
  kUniform,  // For each node by itself.
  kLabor,    // So that nodes tend to share neighbors; see labor_draw.h.
  kPinsage,  // To the nodes that its walks visit most; see pinsage_sampling.h.
  kHgt,      // To score the nodes that each hop draws from; see hgt_sampling.h.
};

// The random walks by which Method::kPinsage finds a node's neighbors.
struct WalkOptions {
  static constexpr std::array kFields = {"count", "length", "stop_probability",
                                         "metapaths"};

  uint32_t count = 50;            // The number of walks from each node.
  uint32_t length = 3;            // The most visits that one walk makes.
  double stop_probability = 0.5;  // The chance that a walk ends after a visit.
  // For each edge type, the types that a walk follows in turn to make a visit.
  // A type whose list is empty or missing is followed itself.
  std::vector<std::vector<int64_t>> metapaths = {};
};

// At every hop, only edges up to the time of the tree's seed are eligible.
struct TimeOptions {
  static constexpr std::array kFields = {"attribute", "latest", "inclusive",
                                         "window"};

  // Returns the times of the edges that a seed at `seed_time` may follow.
  TimeRange RangeAt(int64_t seed_time) const {
    if (!inclusive && seed_time == INT64_MIN) return {1, 0};
    TimeRange range = {.last = inclusive ? seed_time : seed_time - 1};
    if (window && seed_time > INT64_MIN + *window) {
      range.first = seed_time - *window;
    }
    return range;
  }

  // An int64 attribute of edges or of nodes. A node's time applies to the edges
  // that lead to it. Types without the attribute are not restricted.
  std::string attribute;
  // Whether to take the latest edges in place of a random draw. Among equal
  // times, the higher edge id is the later.
  bool latest = false;
  bool inclusive = true;  // Whether the seed's own time is eligible.
  std::optional<int64_t> window = {};  // How much older an edge may be.
};

enum class Negatives : uint8_t {
  kNone,
  kBinary,   // Random pairs.
  kTriplet,  // Random destinations for each link's source.
};

// Which nodes the negatives are made of. A node has appeared once it has an
// edge with a time no later than the link's; see node_times.h.
enum class NegativePool : uint8_t {
  // Like kAppeared if edges have times, but like kAny if no such node fits or
  // the query has candidates.
  kDefault,
  kAny,
  kAppeared,
  kHistorical,  // The source's earlier destinations; see link_history.h.
  kFixed,       // The query lists them; see SampleQuery::destinations.
};

// How to sample from links, which are pairs of nodes, and their negatives.
struct LinkOptions {
  static constexpr std::array kFields = {
      "edge_type",       "negatives", "amount", "strict",
      "exclude_targets", "end_types", "pool"};

  // Returns how many negatives go with this many links.
  uint64_t NegativesFor(uint64_t links) const;
  // Returns how many of a query's pairs belong to each link.
  size_t pairs_per_link() const {
    return pool == NegativePool::kFixed ? 1 + NegativesFor(1) : 1;
  }
  // The node types of the sources and of the destinations.
  std::array<uint32_t, 2> EndTypes(const Schema& schema) const;

  uint32_t edge_type = 0;
  Negatives negatives = Negatives::kNone;
  double amount = 1;  // Negatives for each link; whole for triplets.
  // If set, no negative is an edge of the type, a link of the batch or a loop.
  bool strict = false;
  // If set, no hop takes a copy of one of the batch's links or of its reverse.
  bool exclude_targets = false;
  // The node types of the two ends, which replace `edge_type` for a relation
  // that the graph does not have.
  std::optional<std::array<uint32_t, 2>> end_types = {};
  NegativePool pool = NegativePool::kDefault;
};

// The part of a SampleQuery that stays the same from batch to batch.
struct SamplingOptions {
  static constexpr std::array kFields = {
      "fanouts",          "direction", "replace",     "seed_type",
      "attributes",       "disjoint",  "subgraph",    "time",
      "weight_attribute", "links",     "method",      "blocks",
      "narrow_ids",       "walks",     "node_counts", "omit_sharded"};

  // For each edge type, or once for all of them: the number of neighbors to
  // draw at each hop. A type whose list is empty or missing draws none.
  std::vector<std::vector<int64_t>> fanouts;
  Direction direction = Direction::kIn;
  bool replace = false;
  uint32_t seed_type = 0;
  // The attributes to gather, from every type that has them. Unset: all but the
  // ragged ones, which few models take, and which are slow to unpack.
  std::optional<std::vector<std::string>> attributes = {};
  // Whether each seed grows a tree that shares no node with the others. With
  // times, it always does.
  bool disjoint = false;
  Subgraph subgraph = Subgraph::kDirectional;
  std::optional<TimeOptions> time = {};
  // Edges are drawn in proportion to this attribute, which has one number for
  // each edge. Types without it are drawn uniformly.
  std::optional<std::string> weight_attribute = {};
  // If set, the seeds are links, and `seed_type` is unused.
  std::optional<LinkOptions> links = {};
  Method method = Method::kUniform;
  // Whether each edge type also has the arrays kBlockOffsets and kBlockValues.
  bool blocks = false;
  // Whether kEdgeIndex is int32, as are kNodeIds and kEdgeIds if all the type's
  // ids fit. A daemon of the first release gives int64 all the same.
  bool narrow_ids = false;
  std::optional<WalkOptions> walks = {};  // Unset: the defaults.
  // For each node type, the number of nodes that Method::kHgt draws at each
  // hop. A type whose list is empty or missing draws none.
  std::vector<std::vector<int64_t>> node_counts = {};
  // If set, the attributes that shards divide come with no rows, for the caller
  // to gather from their owners with a RowsQuery; see Schema::IsSharded.
  bool omit_sharded = false;

  absl::Status Check(const Schema& schema) const;

  // The methods below need a successful Check.
  size_t hops() const;
  int64_t fanout(uint32_t edge_type, size_t hop) const;
  // Whether the batch has the rows of this attribute of the type.
  bool Includes(const Schema& schema, TypeId type,
                const AttributeInfo& attribute) const {
    return Gathers(attribute) &&
           !(omit_sharded && schema.IsSharded(type, attribute));
  }
  // Whether it has the attribute, if only with no rows.
  bool Gathers(const AttributeInfo& attribute) const;
  // As the above, for an attribute that is not ragged.
  bool Gathers(std::string_view attribute) const;
  bool has_trees() const { return disjoint || time.has_value(); }
  TypeId input_type() const {
    if (!links) return {Kind::kNode, seed_type};
    if (links->end_types) return {Kind::kNode, links->end_types->front()};
    return {Kind::kEdge, links->edge_type};
  }
  // Returns the type's time attribute, if the options name one that it has.
  std::optional<ColumnId> TimeOf(const Schema& schema, TypeId type) const;
  // Returns the order in which sampling needs each node's edges of this type.
  EdgeOrder OrderOf(const Schema& schema, uint32_t edge_type) const;
};

// Samples the neighborhood of the seeds; batch.h lists the arrays of the
// answer. The same query of the same snapshot always gives the same bytes.
struct SampleQuery {
  static constexpr std::string_view kName = "sample";

  absl::Status Check(const Schema& schema) const;

  const SamplingOptions* options = nullptr;
  std::span<const int64_t> seeds;  // For links, these are the sources.
  uint64_t random_seed = 0;
  // With NegativePool::kFixed, each link is followed by its negatives, here and
  // in `seeds` and `times`. With an amount of 2, the pairs 0>1 0>5 0>6 2>3 2>7
  // 2>8 are the links 0>1 and 2>3. Only the links' own times are used, and for
  // triplets only their own sources.
  std::span<const int64_t> destinations = {};
  // The time of each seed, if the options have a time attribute. It may be
  // empty if the seeds' node type has that attribute itself.
  std::span<const int64_t> times = {};
  // If not empty, the ends of negatives are drawn from these nodes, unless
  // times or `strict` rule all of them out.
  std::span<const int64_t> source_candidates = {};
  std::span<const int64_t> destination_candidates = {};
  // If all candidates are ruled out, any node may be drawn except those in this
  // bitmap, where node v is bit v % 8 of byte v / 8.
  std::string_view barred_sources = {};
  std::string_view barred_destinations = {};
};

// Asks for the neighbors of one node, as int64 ids in their stored order. If
// the node's edges have changed and have no times, the ids are sorted.
struct NeighborsQuery {
  static constexpr std::string_view kName = "neighbors";
  static constexpr std::array kFields = {"edge_type", "direction", "node"};

  uint32_t edge_type = 0;
  Direction direction = Direction::kOut;
  int64_t node = 0;
};

// Asks for the degree of each node, as an int64.
struct DegreesQuery {
  static constexpr std::string_view kName = "degrees";
  static constexpr std::array kFields = {"edge_type", "direction", "nodes"};

  uint32_t edge_type = 0;
  Direction direction = Direction::kOut;
  std::span<const int64_t> nodes;
};

// Asks whether each pair is an edge, as a bool.
struct HasEdgesQuery {
  static constexpr std::string_view kName = "has_edges";
  static constexpr std::array kFields = {"edge_type", "src", "dst"};

  uint32_t edge_type = 0;
  std::span<const int64_t> src;
  std::span<const int64_t> dst;
};

// Asks for an attribute's row for each id, in the stored element type. A
// deleted node or edge is an error.
struct FeaturesQuery {
  static constexpr std::string_view kName = "features";
  static constexpr std::array kFields = {"type",
                                         "name",
                                         "ids",
                                         "zeros_for_deleted_nodes",
                                         "overwritten_only",
                                         "omit_sharded"};

  TypeId type;
  std::string_view name;
  std::span<const int64_t> ids;
  bool zeros_for_deleted_nodes = false;
  // If set, the answer has only the rows that RDMA may have shown otherwise,
  // because they were written after the snapshot's epoch. Their positions in
  // `ids` follow in kResult. Ask this after reading the same ids by RDMA.
  bool overwritten_only = false;
  bool omit_sharded =
      false;  // As in SamplingOptions. The ids are still checked.
};

// Runs Rabbit Order. The answer has the arrays kOrder and kPartitions.
struct PartitionsQuery {
  static constexpr std::string_view kName = "partitions";
  static constexpr std::array kFields = {"threads"};

  uint32_t threads = 0;  // At most, and by default, one for each core.
};

// Asks for the external id of each node. Integer ids come as one array. Text
// ids come as UTF-8, end to end, with the offset where each ends in kEnds.
struct ExternalIdsQuery {
  static constexpr std::string_view kName = "external_ids";
  static constexpr std::array kFields = {"node_type", "nodes", "allow_missing"};

  uint32_t node_type = 0;
  std::span<const int64_t> nodes;
  // If set, a node without an id is no error, but has 0 or an empty text. The
  // answer then has a bool for each node in kHasId.
  bool allow_missing = false;
};

// Asks for the node of each external id, which is -1 if there is none.
struct NodesQuery {
  static constexpr std::string_view kName = "nodes";
  static constexpr std::array kFields = {"node_type", "numbers", "texts",
                                         "external"};

  uint32_t node_type = 0;
  std::span<const int64_t> numbers;  // uint64 ids are cast to int64.
  std::vector<std::string_view> texts = {};
  // In place of those two, ids that are taken as writes take them. An unknown
  // one is then an error.
  External external = {};
};

// Asks for the nodes that have been deleted, as ascending int64 ids.
struct DeletedNodesQuery {
  static constexpr std::string_view kName = "deleted_nodes";
  static constexpr std::array kFields = {"node_type"};

  uint32_t node_type = 0;
};

// Asks for the nodes that were added or deleted after an epoch, or whose rows
// or edges have changed since, as ascending int64 ids. It is
// FAILED_PRECONDITION if that is no longer known; see ChangeJournal.
struct ChangedNodesQuery {
  static constexpr std::string_view kName = "changed_nodes";
  static constexpr std::array kFields = {"node_type", "since_epoch",
                                         "attributes", "rows_only"};

  uint32_t node_type = 0;
  uint64_t since_epoch = 0;
  // The attributes, of nodes or of edges, whose changes count. Unset: all.
  std::optional<std::vector<std::string>> attributes = {};
  bool rows_only = false;  // If set, no change of an edge counts.
};

// Asks for a random walk along out-edges from each start, as int64 ids of the
// shape (starts, length + 1). After a dead end, a walk has -1.
struct RandomWalksQuery {
  static constexpr std::string_view kName = "random_walks";
  static constexpr std::array kFields = {
      "edge_types", "starts",           "length",     "p",
      "q",          "weight_attribute", "random_seed"};

  // The type of each step's edge. The list is repeated as often as needed.
  std::span<const int64_t> edge_types;
  std::span<const int64_t> starts;
  uint32_t length = 0;
  // A step back to the previous node is 1 / p times as likely as one to another
  // out-neighbor of that node, and a step anywhere else 1 / q times.
  double p = 1;
  double q = 1;
  std::optional<std::string> weight_attribute = {};  // As in SamplingOptions.
  uint64_t random_seed = 0;
};

// Asks for the in-edges of each node that are strictly before its time, and at
// each later hop, for those before the edge just crossed. Hop h has an int64
// array for each of kTemporalTables, with h appended to the name. Those have
// fanouts[h] entries for each entry of the hop before, with the latest edge
// first. Padding has the ids -1 and the time 0.
struct TemporalNeighborsQuery {
  static constexpr std::string_view kName = "temporal_neighbors";
  static constexpr std::array kFields = {"edge_types", "nodes",     "times",
                                         "fanouts",    "attribute", "latest",
                                         "random_seed"};

  // The type of each hop's edges. The list is repeated as often as needed.
  std::span<const int64_t> edge_types;
  std::span<const int64_t> nodes;
  std::span<const int64_t> times;
  std::span<const int64_t> fanouts;
  std::string attribute = {};  // The edges' int64 times.
  bool latest = false;         // As in TimeOptions.
  uint64_t random_seed = 0;
};

// Asks for the rows of several node attributes at once, as a sampled batch has
// them, so a deleted node has zeros. The answer has an array for each attribute
// of each part, in that order. A shard must own all the nodes, unless the
// attribute is not sharded.
struct RowsQuery {
  static constexpr std::string_view kName = "rows";
  static constexpr std::array kFields = {"parts"};

  struct Part {
    static constexpr std::array kFields = {"node_type", "attributes", "ids"};

    uint32_t node_type = 0;
    std::vector<std::string> attributes;
    std::span<const int64_t> ids;
  };

  std::vector<Part> parts;
};

using Query =
    std::variant<SampleQuery, NeighborsQuery, DegreesQuery, HasEdgesQuery,
                 FeaturesQuery, PartitionsQuery, ExternalIdsQuery, NodesQuery,
                 DeletedNodesQuery, ChangedNodesQuery, RandomWalksQuery,
                 TemporalNeighborsQuery, RowsQuery>;

// What a graph holds at one epoch.
struct Description {
  Schema schema;
  uint64_t epoch = 0;
  uint64_t bytes = 0;    // The size of the indexes and columns.
  bool on_disk = false;  // Whether any attribute is read by io_uring.
  // See ChangeJournal::history. It is zero if the daemon is too old to say.
  uint64_t history = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_QUERY_H_
