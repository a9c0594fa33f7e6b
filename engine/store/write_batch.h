// Every change to a graph, from any source, is a WriteBatch. It is applied
// whole or not at all, its operations in order. An operation owns its arrays,
// and its ids are flat int64.
//
// `kName` and `kFields` are the names that graph.proto and Python use for an
// operation and its members; see engine/base/fields.h. The log stores the
// members in order, so those of a released operation must never change. An
// operation with `kLoggedFields` has only that many of them stored. The others
// are conditions and requests that the writer settles first (see admission.h).
//
// An `external` member that is set stands in for the array of own ids beside
// it.

#ifndef AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_
#define AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/external.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

inline constexpr size_t kMaxKeyBytes = 128;
inline constexpr size_t kMaxOperations = size_t{1} << 20;
// The most ids that one operation may have.
inline constexpr uint64_t kMaxRowsWritten = uint64_t{1} << 30;
inline constexpr uint64_t kMaxLiveRowBytes = uint64_t{1} << 20;
// A frame of the log holds less than 2^40 bytes.
inline constexpr uint64_t kMaxReplacedBytes = uint64_t{1} << 39;

// Rows for the attribute called `name`.
struct NamedArray {
  static constexpr std::array kFields = {"name", "values"};

  std::string name;
  Array values;
};

// Only a type with the attribute `time` takes parallel edges. Without it,
// inserting an existing pair does nothing. If the type has any attributes, each
// pair uses up the next edge id, even one that is not inserted.
struct InsertEdges {
  static constexpr std::string_view kName = "insert_edges";
  static constexpr std::array kFields = {
      "edge_type", "src", "dst", "attributes", "external_src", "external_dst"};
  static constexpr size_t kLoggedFields = 4;

  uint32_t edge_type = 0;
  Array src;
  Array dst;
  // Times and weights are required if the type has them. Other attributes are
  // zero unless they are given.
  std::vector<NamedArray> attributes = {};
  External external_src = {};
  External external_dst = {};
};

// Removes every copy of each pair. An absent pair is no error.
struct DeleteEdges {
  static constexpr std::string_view kName = "delete_edges";
  // Marks an operation that may remove edges: of its `edge_type`, or of any
  // type if it has no such member.
  static constexpr bool kRemovesEdges = true;
  static constexpr std::array kFields = {"edge_type", "src", "dst",
                                         "external_src", "external_dst"};
  static constexpr size_t kLoggedFields = 3;

  uint32_t edge_type = 0;
  Array src;
  Array dst;
  External external_src = {};
  External external_dst = {};
};

// Adds nodes whose attributes are zero.
struct AddNodes {
  static constexpr std::string_view kName = "add_nodes";
  static constexpr std::array kFields = {"node_type", "count",
                                         "expected_first"};
  static constexpr size_t kLoggedFields = 2;

  uint32_t node_type = 0;
  uint64_t count = 0;
  // If set, the batch is ABORTED unless this is the first new id. That protects
  // later operations that use the new ids from another writer.
  std::optional<uint64_t> expected_first = std::nullopt;
};

// Sets rows of one attribute. If an id is repeated, its last row is kept. A row
// for a deleted edge is ignored.
struct UpdateFeatures {
  static constexpr std::string_view kName = "update_features";
  static constexpr std::array kFields = {"type", "ids", "rows", "external_ids",
                                         "add"};
  static constexpr size_t kLoggedFields = 3;

  TypeId type;
  Array ids;
  NamedArray rows;
  External external_ids = {};
  // If set, each row is added to the present one, also where an id is repeated.
  // The writer replaces the rows with the sums before it logs them.
  bool add = false;
};

struct AddNodeType {
  static constexpr std::string_view kName = "add_node_type";
  static constexpr std::array kFields = {"name", "expected_index"};
  static constexpr size_t kLoggedFields = 1;

  std::string name;
  // If set, the batch is ABORTED unless this is the new type's position.
  std::optional<uint32_t> expected_index = std::nullopt;
};

struct AddEdgeType {
  static constexpr std::string_view kName = "add_edge_type";
  static constexpr std::array kFields = {"src", "relation", "dst",
                                         "expected_index"};
  static constexpr size_t kLoggedFields = 3;

  uint32_t src = 0;
  std::string relation;
  uint32_t dst = 0;
  // If set, the batch is ABORTED unless this is the new type's position.
  std::optional<uint32_t> expected_index = std::nullopt;
};

// Adds an attribute whose rows are zero. If the type has one with the same
// name, element type and shape, this does nothing. Edges that had no ids get
// the next ones, in the order of their sources and then of their destinations.
struct AddAttribute {
  static constexpr std::string_view kName = "add_attribute";
  static constexpr std::array kFields = {"type", "attribute"};

  TypeId type;
  AttributeInfo attribute;
};

// Gives a node type an id map. If it has one of that kind, this does nothing.
// With integer ids, the nodes that exist keep their numbers as external ids.
struct AddIdMap {
  static constexpr std::string_view kName = "add_id_map";
  static constexpr std::array kFields = {"node_type", "kind"};

  uint32_t node_type = 0;
  ExternalIds kind = ExternalIds::kNone;
};

// Adds a node for each of the ids that the graph lacks. The log has only those,
// in the form that the id map holds.
struct AddExternalNodes {
  static constexpr std::string_view kName = "add_external_nodes";
  static constexpr std::array kFields = {"node_type", "ids"};

  uint32_t node_type = 0;
  External ids;
};

// Removes nodes, with their edges, attributes and external ids. Their numbers
// are not reused. An absent or deleted node is no error.
struct DeleteNodes {
  static constexpr std::string_view kName = "delete_nodes";
  static constexpr bool kRemovesEdges = true;
  static constexpr std::array kFields = {"node_type", "ids", "external_ids"};
  static constexpr size_t kLoggedFields = 2;

  uint32_t node_type = 0;
  Array ids;
  External external_ids = {};
};

// Removes the edges with these ids. One that has been deleted is no error.
struct DeleteEdgesById {
  static constexpr std::string_view kName = "delete_edges_by_id";
  static constexpr bool kRemovesEdges = true;
  static constexpr std::array kFields = {"edge_type", "ids"};

  uint32_t edge_type = 0;
  Array ids;
};

// Removes the edges whose time is less than `time`, from a timed type.
struct DeleteEdgesBefore {
  static constexpr std::string_view kName = "delete_edges_before";
  static constexpr bool kRemovesEdges = true;
  static constexpr std::array kFields = {"edge_type", "time"};

  uint32_t edge_type = 0;
  int64_t time = 0;
};

// Makes `reverse` the mirror of `edge_type`: each later insert and delete is
// repeated there, turned around. The mirror gains the attributes that it lacks,
// and follows when one is added, dropped or renamed. Without a `reverse`, this
// ends the mirroring.
struct SetReverse {
  static constexpr std::string_view kName = "set_reverse";
  static constexpr std::array kFields = {"edge_type", "reverse"};

  uint32_t edge_type = 0;
  std::optional<uint32_t> reverse = std::nullopt;
};

struct DropAttribute {
  static constexpr std::string_view kName = "drop_attribute";
  static constexpr std::array kFields = {"type", "name"};

  TypeId type;
  std::string name;
};

struct RenameAttribute {
  static constexpr std::string_view kName = "rename_attribute";
  static constexpr std::array kFields = {"type", "name", "new_name"};

  TypeId type;
  std::string name;
  std::string new_name;
};

// Replaces an attribute, or adds it, with `rows`: one for each id, those of
// deleted nodes and edges included. It takes their element type and shape.
struct ReplaceAttribute {
  static constexpr std::string_view kName = "replace_attribute";
  static constexpr std::array kFields = {"type", "rows", "pad"};
  static constexpr size_t kLoggedFields = 2;

  TypeId type;
  NamedArray rows;
  // If set, there may be fewer rows than ids, and the other rows become zero.
  bool pad = false;
};

// The log stores each operation's position in this list, so add to its end.
using Operation =
    std::variant<InsertEdges, DeleteEdges, AddNodes, UpdateFeatures,
                 AddNodeType, AddEdgeType, AddAttribute, AddIdMap,
                 AddExternalNodes, DeleteNodes, DeleteEdgesById,
                 DeleteEdgesBefore, SetReverse, DropAttribute, RenameAttribute,
                 ReplaceAttribute>;

// A cursor records how far a stream has been applied. This moves one or,
// without a position, removes it.
struct CursorMove {
  std::string name;
  std::optional<uint64_t> position;
};

struct WriteBatch {
  std::vector<Operation> operations;
  // The idempotency key, if not empty. A later batch with the same key is not
  // applied, and gets this one's result.
  std::string key = {};
  // How far the streams that this batch came from have been read. A client
  // does not send these to a daemon.
  std::vector<CursorMove> cursors = {};
};

struct WriteResult {
  uint64_t epoch = 0;                 // The first epoch that shows the batch.
  std::vector<uint64_t> first_nodes;  // For each AddNodes, its first id.
};

// Returns how many ids an operation gives, as own ids or as external ones.
inline uint64_t CountOf(const Array& own, const External& external) {
  return external ? external.size() : own.rows();
}

// These check that ids are flat int64 and below the bounds. `role` is the word
// for an id in the error, such as "source".
absl::Status CheckIdArray(const Array& ids, uint64_t bound,
                          std::string_view role, Kind kind);
absl::Status CheckPairs(const Array& src, const Array& dst, uint64_t src_bound,
                        uint64_t dst_bound);

// Returns the size that the shape of a replacement calls for, unless that is
// past the limit.
absl::StatusOr<uint64_t> ReplacedBytes(const ReplaceAttribute& replace);

// Returns the error for a replacement that has not one row for each id.
absl::Status WrongRowCount(const ReplaceAttribute& replace,
                           const Schema& schema);

absl::Status CheckOperationCount(size_t count);

// Checks the name of a type or an attribute that the operation would add. This
// is apart from Admit, which must also accept what earlier releases logged.
absl::Status CheckNewName(const Operation& operation, const Schema& schema);

// Checks the operation against the schema, and changes the schema as the
// operation will. Counts of edges become upper bounds: every inserted edge is
// added, and no deleted one is subtracted. Bounds of edge ids become lower
// bounds, since only applying tells how many edges gain ids. External ids must
// have been resolved.
absl::Status Admit(const Operation& operation, Schema& schema);

// Admit is AdmitAlone for the operation, and then for each of its mirrors.
absl::Status AdmitAlone(const Operation& operation, Schema& schema);

// Returns the operations that repeat an admitted one in the mirror of its edge
// type. Those are not mirrored in turn. A delete by id has none, because only
// the edges tell which ones match.
std::vector<Operation> MirrorsOf(const Operation& operation,
                                 const Schema& schema);

// Checks the batch's limits, and calls `admit` on each operation in turn. An
// error says which operation it is about.
absl::Status AdmitEach(const WriteBatch& batch,
                       absl::FunctionRef<absl::Status(const Operation&)> admit);

// Admits each operation of the batch. On an error, the schema is as it was.
absl::Status Admit(const WriteBatch& batch, Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_
