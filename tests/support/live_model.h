// A live graph in the plainest form, and random writes to try on both.

#ifndef AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_
#define AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "engine/base/random.h"
#include "engine/formats/data_directory.h"
#include "engine/graph/delta.h"
#include "engine/store/snapshot.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The graph has one node type, whose attributes are int64 and whose nodes may
// gain text ids. Edge type 0 starts with the given kind. Two more may be added:
// one that starts bare, and a mirror of the first. A type that is not timed may
// gain and lose the attribute `cost`.
class LiveModel {
 public:
  LiveModel(EntryKind kind, uint64_t seed);

  // The graph that the model starts as.
  const StoredGraph& base() const { return base_; }

  // A batch that is valid now. The model changes as it should.
  WriteBatch NextBatch(uint64_t most_operations = 3);
  // Whether the batches so far have had every kind of operation.
  bool HasTriedEverything() const {
    return tried_.size() == std::variant_size_v<Operation>;
  }

  // Equal if the snapshot is right: counts, both indexes, ids and attributes.
  std::string Show() const;
  static std::string Show(const Snapshot& snapshot);

  // Describes each node's rows and edges, to tell which nodes have changed.
  std::vector<std::string> ShowEachNode() const;

 private:
  struct Node {
    std::string id;  // Empty if it has none.
    bool deleted = false;
  };
  struct Column {
    std::string name;
    std::vector<int64_t> values;
  };
  struct EdgeType {
    EntryKind kind;
    uint64_t next_id = 0;
  };
  struct Edge {
    uint32_t type;
    int64_t src;
    int64_t dst;
    uint64_t id;
    int64_t value;  // Its time or its cost.
  };
  // Nodes as an operation names them, and as the numbers that they have.
  struct Named {
    Array own;
    External external;
    std::vector<int64_t> nodes;
  };

  // Each of these returns nothing if its operation is not possible now.
  using MaybeOperation = std::optional<Operation>;
  MaybeOperation NextOperation();
  MaybeOperation NextTypeChange();
  MaybeOperation NextColumnChange();
  MaybeOperation NextCostChange(uint32_t type);
  MaybeOperation NextNodes();
  MaybeOperation NextUpdate();
  MaybeOperation NextInsert(uint32_t type);
  MaybeOperation NextDelete(uint32_t type);
  MaybeOperation NextDeleteById(uint32_t type);
  MaybeOperation NextExpiry(uint32_t type);
  MaybeOperation NextErasure();

  int64_t NextNode();
  // An unknown external id gets a new node if `create` is set, and otherwise
  // -1.
  Named NextNamed(size_t count, bool create);
  void AddNode(std::string id);
  void Insert(Edge edge);
  void GainCost(uint32_t type);
  // Returns the type and, if it has one, its mirror.
  std::vector<uint32_t> WithMirror(uint32_t type) const;

  Random random_;
  StoredGraph base_;
  uint64_t epoch_ = 0;
  std::set<size_t> tried_;
  bool has_id_map_ = false;
  bool mirrored_ = false;
  std::vector<Node> nodes_;
  std::vector<Column> columns_;
  std::vector<EdgeType> types_;
  std::vector<Edge> edges_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_TESTS_SUPPORT_LIVE_MODEL_H_
