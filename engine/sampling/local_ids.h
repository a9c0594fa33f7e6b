// Numbers the nodes of one type in a batch, in the order that they first
// appear.
//
// The table from node to number is a direct array where the batch is a fair
// part of the graph, and otherwise a hash table sized by the batch, so that a
// small request never pays for a large graph. The choice is made again as a
// batch grows, and does not show in the result.
//
// Neither table is cleared between batches. A slot holds `floor_ + number`, and
// raising the floor makes every slot stale at once.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/base/scratch.h"
#include "engine/graph/schema.h"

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
  // own; a repeated one is later known by its first.
  absl::Status Start(uint64_t num_nodes, std::span<const int64_t> seeds);

  // Replaces each of `ids` with its number. At most kMaxBatchItems of them.
  absl::Status Assign(std::span<NodeId> ids);

  // The nodes, by number.
  std::span<const NodeId> nodes() const { return nodes_.span(); }

 private:
  struct Entry {
    NodeId node;
    uint32_t stamp;
  };
  struct DirectTable;
  struct HashedTable;

  absl::Status MakeRoom(size_t more);
  void WithTable(auto use);

  Table policy_;
  uint32_t floor_;
  uint64_t num_nodes_ = 0;
  Scratch<NodeId> nodes_;

  Table table_ = Table::kAuto;  // kAuto until this batch has one.
  Scratch<uint32_t> direct_;
  Scratch<Entry> hashed_;  // A power of two, at most half full.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_LOCAL_IDS_H_
