#ifndef AETHERGRAPH_ENGINE_GRAPH_NODE_DIRECTORY_H_
#define AETHERGRAPH_ENGINE_GRAPH_NODE_DIRECTORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/bitmap.h"
#include "engine/base/buffer.h"
#include "engine/graph/external.h"
#include "engine/graph/id_index.h"
#include "engine/graph/id_map.h"
#include "engine/graph/id_set.h"
#include "engine/graph/static_graph.h"
#include "engine/memory/arena.h"
#include "engine/memory/chunked_array.h"

namespace aethergraph {

// Which nodes of one type have been deleted, and the external ids of the
// others: what a base stores, and the changes since. A copy is a snapshot,
// which any thread may read while the writer changes the original.
class NodeDirectory {
 public:
  // Describes a type that has no id map and no deleted nodes.
  NodeDirectory() = default;
  NodeDirectory(const StaticGraph& base, uint32_t node_type);

  bool IsDeleted(uint64_t node) const {
    return IsMarked(deleted_in_base_.bytes(), node) ||
           (!deleted_since_.empty() && deleted_since_.Contains(*arena_, node));
  }

  bool has_id_map() const { return base_ids_ != nullptr; }

  // Returns the node's external id, in the form of External::operator[], if it
  // has one. The type must have an id map.
  absl::StatusOr<std::optional<std::string_view>> IdOf(uint64_t node) const;

  // Sets nodes[i] to the node that has ids[i], or to -1. The ids must be in
  // stored form (see External::AsStoredIn). Only nodes below `count` are found.
  // Without an id map, each node has its own number as its id.
  absl::Status Find(const External& ids, uint64_t count,
                    std::span<int64_t> nodes) const;

  // The memory that the ids added since the base take.
  uint64_t added_bytes() const;

  // Gives a type of `count` nodes its id map. With integer ids those nodes keep
  // their own numbers as their ids, and with text they have none.
  absl::Status AddIdMap(ExternalIds kind, uint64_t count);
  // Gives the nodes from `first` on these ids, which no other node may have.
  absl::Status AddIds(const External& ids, uint64_t first);
  // `nodes` must ascend.
  void Delete(Arena& arena, std::span<const uint64_t> nodes);

  // Stores the whole directory in `graph`, which has the type's nodes already.
  // The result holds no byte of a deleted node's id.
  absl::Status FlattenInto(StaticGraph& graph, uint32_t node_type) const;

 private:
  class BaseIds;

  // Returns the id that AddIds gave the node, or an empty view.
  std::string_view AddedId(uint64_t node) const;
  absl::StatusOr<IdMap> FlattenIds() const;
  absl::StatusOr<Buffer> FlattenOrder(const IdMap& flat) const;

  Buffer deleted_in_base_;  // A bitmap; see StaticGraph::deleted_nodes.
  IdSet deleted_since_;
  const Arena* arena_ = nullptr;  // Holds `deleted_since_`.

  std::shared_ptr<const BaseIds> base_ids_;  // Null without an id map.
  // The added ids, end to end, except that none spans two chunks.
  ChunkedArray<char> added_ids_;
  uint64_t added_size_ = 0;
  // For each node with an added id, the id's offset and size in one word.
  ChunkedArray<uint64_t> places_;
  uint64_t num_added_ = 0;
  uint64_t added_end_ = 0;  // One past the last node with an added id.
  // The writer inserts into this while earlier snapshots search it.
  std::shared_ptr<IdIndex> added_index_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_NODE_DIRECTORY_H_
