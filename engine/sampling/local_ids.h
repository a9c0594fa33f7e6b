// Numbers the nodes of one type in a batch, in the order that they first
// appear.
//
// The table from node to number is a direct array where the batch is a fair
// part of the graph, and otherwise a hash table sized by the batch, so that a
// small request never pays for a large graph. The choice is made again as a
// batch grows, and does not show in the result.
//
// In a disjoint batch a node is numbered once for each tree, the part of the
// batch that grows from one seed. Each tree has a hash table of its own, which
// stays in the cache while that tree's ids go by.
//
// The other tables are not cleared between batches. A slot holds
// `floor_ + number`, and raising the floor makes every slot stale at once.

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

// Of each node type and each edge type.
inline constexpr uint64_t kMaxBatchItems = uint64_t{1} << 30;

class LocalIds {
 public:
  enum class Table : uint8_t { kAuto, kDirect, kHashed };

  // Tests and benchmarks fix the table, or start near the largest floor.
  explicit LocalIds(Table table = Table::kAuto, uint32_t floor = 1)
      : policy_(table), floor_(floor) {}

  // Starts a batch over ids below `num_nodes`. Every seed gets a number of its
  // own; a repeated one is later known by its first. With `first_tree` the
  // batch is disjoint, and the seeds' trees count up from it.
  absl::Status Start(uint64_t num_nodes, std::span<const int64_t> seeds,
                     std::optional<uint32_t> first_tree = std::nullopt);

  // Replaces each of `ids` with its number. At most kMaxBatchItems of them. In
  // a disjoint batch, ids[i] is in trees[i].
  absl::Status Assign(std::span<NodeId> ids, const uint32_t* trees = nullptr);

  // The same, but a node that has no number gets none, and becomes kAbsent.
  static constexpr uint32_t kAbsent = UINT32_MAX;
  absl::Status Find(std::span<NodeId> ids, const uint32_t* trees = nullptr);

  // By number.
  std::span<const NodeId> nodes() const { return nodes_.span(); }
  std::span<const uint32_t> trees() const { return trees_.span(); }

 private:
  struct Entry {
    NodeId key;
    uint32_t stamp;
  };
  struct Tree {
    size_t first_slot;  // In tree_slots_.
    size_t slots;
    size_t nodes;
  };
  struct DirectTable;
  struct HashedTable;

  absl::Status ReserveNodes(size_t more);
  absl::Status MakeRoom(size_t more);
  absl::Status StartTable(size_t most);
  void WithTable(auto use);
  absl::StatusOr<HashedTable> TableOf(uint32_t tree, size_t more);
  void Number(auto table, std::span<NodeId> ids);

  Table policy_;
  uint32_t floor_;
  uint64_t num_nodes_ = 0;
  Scratch<NodeId> nodes_;

  Table table_ = Table::kAuto;  // kAuto until this batch has one.
  Scratch<uint32_t> direct_;
  Scratch<Entry> hashed_;

  std::optional<uint32_t> first_tree_;  // If the batch is disjoint.
  size_t num_seeds_ = 0;
  Scratch<uint32_t> trees_;
  Scratch<Tree> tree_tables_;
  // A table that grows leaves its old slots behind.
  Scratch<Entry> tree_slots_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_
