// What a graph holds, without the data. A homogeneous graph has one node type
// and one edge type. Types are known by their position, which never changes.

#ifndef AETHERGRAPH_ENGINE_GRAPH_SCHEMA_H_
#define AETHERGRAPH_ENGINE_GRAPH_SCHEMA_H_

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/utf8.h"
#include "engine/graph/shard.h"
#include "engine/memory/array.h"

namespace aethergraph {

using NodeId = uint32_t;  // Each node type numbers its nodes from 0.

inline constexpr uint64_t kMaxNodes = uint64_t{1} << 32;
inline constexpr size_t kMaxTypes = 255;
inline constexpr size_t kMaxAttributes = 1024;  // For each type.
inline constexpr size_t kMaxNameBytes = 255;

// The two edge attributes that the engine treats specially.
inline constexpr std::string_view kTimeAttribute = "time";
inline constexpr std::string_view kWeightAttribute = "edge_weight";

// Reordering a type without an id map keeps the old ids in this attribute.
inline constexpr std::string_view kOriginalIdAttribute = "original_id";

// Which of a node's edges: those that end at it, or those that start at it.
enum class Direction : uint8_t { kIn, kOut };

constexpr Direction Opposite(Direction direction) {
  return direction == Direction::kIn ? Direction::kOut : Direction::kIn;
}

enum class Kind : uint8_t { kNode, kEdge };

constexpr std::string_view NameOf(Kind kind) {
  return kind == Kind::kNode ? "node" : "edge";
}

// A node type or an edge type.
struct TypeId {
  static constexpr std::array kFields = {"kind", "index"};

  Kind kind = Kind::kNode;
  uint32_t index = 0;

  auto operator<=>(const TypeId&) const = default;
};

// An attribute of a type, by its position.
struct ColumnId {
  TypeId type;
  size_t attribute = 0;

  auto operator<=>(const ColumnId&) const = default;
};

// An attribute is a named column with one row for each node or edge of a type.
struct AttributeInfo {
  static constexpr std::array kFields = {"name", "dtype", "row_shape"};

  std::string name;
  DType dtype = DType::kFloat32;
  // Empty if each row is a single number, and {0} if the type is ragged.
  Shape row_shape;

  uint64_t row_bytes() const;
  // Describes a row in messages, such as: float32 of shape (8), or: text.
  std::string RowLabel() const;
  bool operator==(const AttributeInfo&) const = default;
};

// The kind of external ids in a node type's IdMap. The numbers are stored in
// manifests.
enum class ExternalIds : uint8_t { kNone, kInt64, kUInt64, kText };

// What node types and edge types have in common.
struct TypeInfo {
  std::string name;  // For an edge type, this is the relation.
  uint64_t count = 0;
  std::vector<AttributeInfo> attributes;
  ExternalIds external_ids = ExternalIds::kNone;
  // How many nodes have been deleted. Their numbers are not reused, so `count`
  // includes them.
  uint64_t deleted = 0;

  // Returns the position of the attribute in `attributes`.
  std::optional<size_t> Find(std::string_view attribute) const;
  // Like Find, but a missing attribute is an error that lists the others.
  absl::StatusOr<size_t> Require(std::string_view attribute) const;

  bool operator==(const TypeInfo&) const = default;
};

// The id of a live edge that has no attributes to look up. It shows as -1.
inline constexpr uint64_t kNoEdgeId = UINT64_MAX;

// The ids that edges of a type may have. Ids are not reused, so after deletions
// there are fewer edges than ids.
struct EdgeIdSpace {
  bool Contains(uint64_t id) const {
    return id < bound || (partial && id == kNoEdgeId);
  }
  bool operator==(const EdgeIdSpace&) const = default;

  uint64_t bound = 0;
  // Whether some edges may have kNoEdgeId. Such a type has no attributes.
  bool partial = false;
};

struct EdgeTypeInfo : TypeInfo {
  uint32_t src = 0;  // The node types of the two ends.
  uint32_t dst = 0;
  EdgeIdSpace ids;
  uint64_t dropped_ids = 0;  // See public_edge_ids.h.
  // The edge type in which each insert and delete is repeated, turned around.
  std::optional<uint32_t> mirror = std::nullopt;

  // When edges are followed in `direction`, these are the type of the node that
  // they are followed from, and the type of its neighbors.
  uint32_t row_type(Direction direction) const {
    return direction == Direction::kOut ? src : dst;
  }
  uint32_t neighbor_type(Direction direction) const {
    return row_type(Opposite(direction));
  }

  // Whether the type has an attribute `time` with one int64 for each edge. If
  // so, each node's edges are kept in time order.
  bool timed() const;

  bool operator==(const EdgeTypeInfo&) const = default;
};

struct Schema {
  std::vector<TypeInfo> node_types;
  std::vector<EdgeTypeInfo> edge_types;
  // Which rows the graph holds. Counts and ids are those of the whole graph,
  // and a daemon does not send this to its clients with the schema.
  Shard shard = {};

  // Lists all types, the node types first.
  std::vector<TypeId> types() const;
  // Refuses a type that the graph does not have.
  absl::Status Check(TypeId type) const;
  const TypeInfo& operator[](TypeId type) const;
  TypeInfo& operator[](TypeId type);
  // Names a type in messages, such as: edge type ("author", "writes", "paper").
  std::string Label(TypeId type) const;

  // Whether shards divide this attribute's rows, even if this graph is whole.
  // They divide those of nodes, unless a row is one number or holds notes.
  bool IsSharded(TypeId type, const AttributeInfo& attribute) const;
  // Returns which of the attribute's rows this graph holds.
  Shard ShardOf(TypeId type, const AttributeInfo& attribute) const {
    return !shard.whole() && IsSharded(type, attribute) ? shard : Shard();
  }
  Shard ShardOf(ColumnId column) const {
    return ShardOf(column.type,
                   (*this)[column.type].attributes[column.attribute]);
  }
  // Returns how many rows that is.
  uint64_t RowCount(TypeId type, const AttributeInfo& attribute) const {
    return ShardOf(type, attribute).RowsFor(IdBound(type));
  }

  // The type's ids are below this.
  uint64_t IdBound(TypeId type) const {
    return type.kind == Kind::kNode ? node_types[type.index].count
                                    : edge_types[type.index].ids.bound;
  }

  // The ids that users see are below this.
  uint64_t PublicIdBound(TypeId type) const {
    return IdBound(type) +
           (type.kind == Kind::kNode ? 0 : edge_types[type.index].dropped_ids);
  }

  // The edge type that holds this one's edges turned around. That is its
  // mirror, or the type whose mirror it is. Without either, it goes by PyG's
  // habit: the one whose relation has, or lacks, "rev_" in front; else the type
  // itself, if it joins like nodes; else the only one that runs the other way.
  std::optional<uint32_t> ReverseOf(uint32_t edge_type) const;

  // These refuse a bad or repeated name, and what is past a limit.
  absl::Status AddNodeType(std::string name, uint64_t count);
  absl::Status AddEdgeType(uint32_t src, std::string relation, uint32_t dst);
  absl::Status AddAttribute(TypeId type, AttributeInfo attribute);
  // Refuses a mirror that does not run the other way between the same types.
  absl::Status SetMirror(uint32_t edge_type, std::optional<uint32_t> mirror);

  bool operator==(const Schema&) const = default;
};

// Checks a new name for a type or an attribute.
absl::Status CheckName(std::string_view name);

// Checks a name that a graph may have already. The first release allowed
// control characters beyond ASCII, so stored graphs may hold them.
absl::Status CheckStoredName(std::string_view name);

absl::Status CheckNodeCount(uint64_t count);

// Checks that each of `ids` is below `count`. The error calls it `role`.
absl::Status CheckIds(std::span<const int64_t> ids, uint64_t count,
                      std::string_view role, Kind kind = Kind::kNode);

// The types of a homogeneous graph.
inline constexpr char kDefaultNodeType[] = "node";
inline constexpr char kDefaultRelation[] = "to";

// A node type that users do not see. The attributes of its one node hold notes
// about the graph, such as the names of a frame's columns.
inline constexpr char kNotesType[] = "aethergraph.notes";

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_SCHEMA_H_
