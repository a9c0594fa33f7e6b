// Gives local ids to the nodes of one type in a batch. A node's local id is its
// index in the batch: nodes are numbered from 0 as they first appear.
//
// The table from node to local id is an array indexed by node if the graph is
// small or the batch is a large part of it. Otherwise it is a hash table sized
// by the batch, so that a small request never pays for a large graph. The
// choice is made again as a batch grows, and does not affect the result.
//
// In a disjoint batch a node gets one local id in each tree that reaches it. A
// tree is the part of the batch that grows from one seed. Each tree has a hash
// table of its own, which stays in the cache while its nodes are numbered.
//
// Except for those of trees, tables are not cleared between batches. A slot
// holds a stamp, `floor_ + local id`, and a stamp below the floor means that
// the slot is empty. Raising the floor therefore empties every slot at once.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// The most nodes or edges of one type that a batch may have.
inline constexpr uint64_t kMaxBatchItems = uint64_t{1} << 30;

// Maps nodes to local ids and back, and reuses its memory from batch to batch.
class LocalIds {
 public:
  enum class Table : uint8_t { kAuto, kDirect, kHashed };

  // `table` forces one kind of table. `floor` lets a test start with a floor
  // that is about to overflow.
  explicit LocalIds(Table table = Table::kAuto, uint32_t floor = 1)
      : policy_(table), floor_(floor) {}

  // Starts a batch whose node ids are below `num_nodes`. Seed i gets the local
  // id i, even if it is a repeat; Assign and Find then give a repeated seed's
  // first local id. With `first_tree` the batch is disjoint, and seed i starts
  // the tree first_tree + i.
  absl::Status Start(uint64_t num_nodes, std::span<const int64_t> seeds,
                     std::optional<uint32_t> first_tree = std::nullopt);

  // Replaces each node in `ids` with its local id, and adds the nodes that are
  // new to the batch. `ids` has at most kMaxBatchItems elements. In a disjoint
  // batch, ids[i] belongs to the tree trees[i].
  absl::Status Assign(std::span<NodeId> ids, const uint32_t* trees = nullptr);

  // Find is like Assign, but adds no node: a new one is replaced with kAbsent.
  static constexpr uint32_t kAbsent = UINT32_MAX;
  absl::Status Find(std::span<NodeId> ids, const uint32_t* trees = nullptr);

  // The batch's nodes and, if it is disjoint, their trees, indexed by local id.
  std::span<const NodeId> nodes() const { return nodes_.span(); }
  std::span<const uint32_t> trees() const { return trees_.span(); }

 private:
  struct Entry {
    NodeId key;
    uint32_t stamp;
  };
  // The place of one tree's hash table in tree_slots_, and how full it is.
  struct Tree {
    size_t first_slot;
    size_t slots;
    size_t nodes;
  };
  struct DirectTable;
  struct HashedTable;

  // Lets nodes_ take `more` nodes without being reallocated.
  absl::Status ReserveNodes(size_t more);
  // Like ReserveNodes, and also ensures a table that can take the nodes.
  absl::Status MakeRoom(size_t more);
  // Starts a table for `capacity` nodes, and enters the batch's nodes so far.
  absl::Status StartTable(size_t capacity);
  // Calls `use` with the current DirectTable or HashedTable.
  void WithTable(auto use);
  // Returns the tree's table, with room for `more` nodes. The table is valid
  // until the next call.
  absl::StatusOr<HashedTable> TableOf(uint32_t tree, size_t more);
  // Does the work of Assign in a table that has room for all of `ids`.
  void AssignIn(auto table, std::span<NodeId> ids);

  Table policy_;
  uint32_t floor_;
  uint64_t num_nodes_ = 0;
  Scratch<NodeId> nodes_;

  Table table_ = Table::kAuto;  // kAuto means that this batch has none yet.
  Scratch<uint32_t> direct_;
  Scratch<Entry> hashed_;

  std::optional<uint32_t> first_tree_;  // Set if the batch is disjoint.
  size_t num_seeds_ = 0;
  Scratch<uint32_t> trees_;
  Scratch<Tree> tree_tables_;
  // The slots of all the trees' tables. A table that grows moves to the end,
  // and its old slots stay unused until the next batch.
  Scratch<Entry> tree_slots_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_
