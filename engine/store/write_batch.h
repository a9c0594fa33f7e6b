// Every change to a graph, from any source, is one of these. It is applied
// whole or not at all, its operations in order.

#ifndef AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_
#define AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

inline constexpr size_t kMaxKeyBytes = 128;
inline constexpr size_t kMaxOperations = size_t{1} << 20;
inline constexpr uint64_t kMaxRowsWritten = uint64_t{1}
                                            << 30;  // By one operation.
inline constexpr uint64_t kMaxLiveRowBytes = uint64_t{1} << 20;

// Arrays own their memory, and ids are flat int64.
struct NamedArray {
  std::string name;
  Array values;
};

// An untimed pair that is present is passed over; a timed edge is always added.
// Where the type has attributes, the ith edge takes the ith next id either way.
struct InsertEdges {
  uint32_t edge_type = 0;
  Array src;
  Array dst;
  // Times and weights, if the type has them, and any others, which default to
  // zero.
  std::vector<NamedArray> attributes = {};
};

// Removes every copy of each pair. An absent pair is no error.
struct DeleteEdges {
  uint32_t edge_type = 0;
  Array src;
  Array dst;
};

// Their attributes are zero.
struct AddNodes {
  uint32_t node_type = 0;
  uint64_t count = 0;
  // For a batch that goes on to use the new ids: ABORTED if they would differ.
  std::optional<uint64_t> expected_first = std::nullopt;
};

// Of a repeated id, the last row stands. A deleted edge is passed over.
struct UpdateFeatures {
  TypeId type;
  Array ids;
  NamedArray rows;
};

struct AddNodeType {
  std::string name;
  std::optional<uint32_t> expected_index = std::nullopt;  // As in AddNodes.
};

struct AddEdgeType {
  uint32_t src = 0;
  std::string relation;
  uint32_t dst = 0;
  std::optional<uint32_t> expected_index = std::nullopt;  // As in AddNodes.
};

// Its rows are zero. Adding an attribute just as it is already does nothing.
struct AddAttribute {
  TypeId type;
  AttributeInfo attribute;
};

// The positions are stored in logs.
using Operation =
    std::variant<InsertEdges, DeleteEdges, AddNodes, UpdateFeatures,
                 AddNodeType, AddEdgeType, AddAttribute>;

// Without a position, the cursor is removed.
struct CursorMove {
  std::string name;
  std::optional<uint64_t> position;
};

struct WriteBatch {
  std::vector<Operation> operations;
  // If not empty: a later batch with this key is not applied, and gets this
  // one's result.
  std::string key = {};
  // Where the streams that it was read from then stand. These are not sent to a
  // daemon.
  std::vector<CursorMove> cursors = {};
};

struct WriteResult {
  uint64_t epoch = 0;                 // The first that shows the batch.
  std::vector<uint64_t> first_nodes;  // For each AddNodes, its first id.
};

// Checks that they are flat int64 and below the bounds. The error calls an id
// `role`.
absl::Status CheckIdArray(const Array& ids, uint64_t bound,
                          std::string_view role, Kind kind);
absl::Status CheckPairs(const Array& src, const Array& dst, uint64_t src_bound,
                        uint64_t dst_bound);

absl::Status CheckOperationCount(size_t count);

// Checks the operation against the schema, and makes the schema what it will be
// afterwards, except that every inserted edge is counted and no deleted one.
absl::Status Admit(const Operation& operation, Schema& schema);

// The same for a batch. On an error, the schema is as it was.
absl::Status Admit(const WriteBatch& batch, Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITE_BATCH_H_
