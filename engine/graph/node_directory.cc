#include "engine/graph/node_directory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/scratch.h"

namespace aethergraph {
namespace {

// The low bits of a place, which hold the id's size.
constexpr int kSizeBits = std::bit_width(kMaxExternalIdBytes);

// How many ids are hashed and prefetched before the first is used.
constexpr size_t kBlock = 64;

// Looks up those of the ids whose node is still -1. `id_of(node)` returns a
// node's id, `place_of(node)` the address that it reads first, and
// `accept(node)` whether the node may be found at all.
//
// A search is three dependent cache misses: the slot, the id's place, and its
// bytes. Each pass over a block starts the misses of the next.
void FindIn(const IdIndex& index, const External& ids, std::span<int64_t> nodes,
            const auto& id_of, const auto& place_of, const auto& accept) {
  std::array<uint32_t, kBlock> hashes;
  std::array<size_t, kBlock> wanted;
  std::array<std::string_view, kBlock> stored;
  for (size_t next = 0; next < nodes.size();) {
    size_t count = 0;
    for (; next < nodes.size() && count < kBlock; ++next) {
      if (nodes[next] >= 0) continue;
      wanted[count] = next;
      index.Prefetch(hashes[count++] = IdIndex::Hash(ids[next]));
    }
    for (size_t i = 0; i < count; ++i) {
      const std::optional<NodeId> likely = index.Find(hashes[i], accept);
      nodes[wanted[i]] = likely ? int64_t{*likely} : -1;
      if (likely) Prefetch(place_of(*likely));
    }
    for (size_t i = 0; i < count; ++i) {
      if (nodes[wanted[i]] < 0) continue;
      stored[i] = id_of(nodes[wanted[i]]);
      Prefetch(stored[i].data());
      Prefetch(stored[i].data() + stored[i].size() - 1);
    }
    for (size_t i = 0; i < count; ++i) {
      const std::string_view id = ids[wanted[i]];
      int64_t& node = nodes[wanted[i]];
      if (node < 0 || stored[i] == id) continue;
      const std::optional<NodeId> found = index.Find(
          hashes[i],
          [&](NodeId other) { return accept(other) && id_of(other) == id; });
      node = found ? int64_t{*found} : -1;
    }
  }
}

// Inserts `count` nodes into an index that has room for them.
void InsertAll(IdIndex& index, uint64_t count, const auto& node_at,
               const auto& id_of) {
  std::array<uint32_t, kBlock> hashes;
  for (uint64_t first = 0; first < count; first += kBlock) {
    const size_t size = std::min<uint64_t>(kBlock, count - first);
    for (size_t i = 0; i < size; ++i) {
      index.Prefetch(hashes[i] = IdIndex::Hash(id_of(node_at(first + i))));
    }
    for (size_t i = 0; i < size; ++i) {
      index.Insert(hashes[i], node_at(first + i));
    }
  }
}

}  // namespace

// A base's IdMap, which gains a hash index once it has been searched so often
// that building one pays. Thread-safe.
class NodeDirectory::BaseIds {
 public:
  explicit BaseIds(IdMap map) : map_(std::move(map)) {}

  const IdMap& map() const { return map_; }

  // Looks up those of the ids whose node is still -1.
  absl::Status Find(const External& ids, std::span<int64_t> nodes,
                    const auto& accept) const {
    if (map_.size() == 0) return absl::OkStatus();
    if (const IdIndex* index = IndexAfter(nodes.size())) {
      FindIn(
          *index, ids, nodes, [&](NodeId node) { return IdOf(node); },
          [places =
               (map_.ends.rows() > 0 ? map_.ends : map_.ids).As<uint64_t>()](
              NodeId node) { return &places[node]; },
          accept);
      return absl::OkStatus();
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i] >= 0) continue;
      AG_ASSIGN_OR_RETURN(const std::optional<NodeId> node, map_.Find(ids[i]));
      if (node && accept(*node)) nodes[i] = *node;
    }
    return absl::OkStatus();
  }

 private:
  // BuildIndex has checked the node's place.
  std::string_view IdOf(NodeId node) const { return *map_.IdOf(node); }

  // Counts more searches, and returns the index if there is one. The thread
  // whose searches cross the threshold builds it, and no other waits for that.
  const IdIndex* IndexAfter(uint64_t searches) const {
    if (built_.load(std::memory_order_acquire)) return &*index_;
    // A binary search costs about as much as indexing this many ids.
    constexpr uint64_t kIdsPerSearch = 16;
    const uint64_t threshold = map_.num_ids() / kIdsPerSearch;
    const uint64_t before = searches_.fetch_add(searches);
    if (before > threshold || before + searches <= threshold) return nullptr;
    // If this fails, binary search goes on, and reports any damage.
    index_ = BuildIndex();
    built_.store(index_.ok(), std::memory_order_release);
    return index_.ok() ? &*index_ : nullptr;
  }

  absl::StatusOr<IdIndex> BuildIndex() const {
    for (uint64_t i = 0; i < map_.size(); ++i) {
      AG_RETURN_IF_ERROR(map_.IdOf(i).status());
      if (i < map_.num_ids()) AG_RETURN_IF_ERROR(map_.NodeAt(i).status());
    }
    AG_ASSIGN_OR_RETURN(IdIndex index, IdIndex::WithRoomFor(map_.num_ids()));
    // If every node has an id, they can be read in the order of their storage.
    const bool all = map_.num_ids() == map_.size();
    InsertAll(
        index, map_.num_ids(),
        [&](uint64_t i) -> NodeId { return all ? i : *map_.NodeAt(i); },
        [&](NodeId node) { return IdOf(node); });
    return index;
  }

  const IdMap map_;
  mutable std::atomic<uint64_t> searches_ = 0;
  mutable absl::StatusOr<IdIndex> index_;  // Others read it once it is built.
  mutable std::atomic<bool> built_ = false;
};

NodeDirectory::NodeDirectory(const StaticGraph& base, uint32_t node_type)
    : deleted_in_base_(base.deleted_nodes(node_type)) {
  if (base.schema().node_types[node_type].external_ids != ExternalIds::kNone) {
    base_ids_ = std::make_shared<const BaseIds>(base.id_map(node_type));
  }
}

std::string_view NodeDirectory::AddedId(uint64_t node) const {
  const uint64_t* const place =
      node < added_end_ ? places_.Find(node) : nullptr;
  if (place == nullptr || *place == 0) return {};
  return {&added_ids_[*place >> kSizeBits], *place % (1 << kSizeBits)};
}

absl::StatusOr<std::optional<std::string_view>> NodeDirectory::IdOf(
    uint64_t node) const {
  if (IsDeleted(node)) return std::nullopt;
  if (const std::string_view id = AddedId(node); !id.empty()) return id;
  AG_ASSIGN_OR_RETURN(const bool has_id, base_ids_->map().HasId(node));
  if (!has_id) return std::nullopt;
  return base_ids_->map().IdOf(node);
}

absl::Status NodeDirectory::Find(const External& ids, uint64_t count,
                                 std::span<int64_t> nodes) const {
  const auto exists = [&](uint64_t node) {
    return node < count && !IsDeleted(node);
  };
  std::ranges::fill(nodes, -1);
  if (base_ids_ == nullptr) {
    for (size_t i = 0; const int64_t number : ids.numbers()) {
      nodes[i++] = exists(number) ? number : -1;
    }
    return absl::OkStatus();
  }
  // The base usually has most of the ids, and a search that fails is the
  // slower.
  AG_RETURN_IF_ERROR(base_ids_->Find(ids, nodes, exists));
  if (added_index_ != nullptr) {
    FindIn(
        *added_index_, ids, nodes, [&](NodeId node) { return AddedId(node); },
        [&](NodeId node) { return places_.Find(node); }, exists);
  }
  return absl::OkStatus();
}

uint64_t NodeDirectory::added_bytes() const {
  if (added_index_ == nullptr) return 0;
  return added_size_ + num_added_ * sizeof(uint64_t) + added_index_->bytes();
}

absl::Status NodeDirectory::AddIdMap(ExternalIds kind, uint64_t count) {
  IdMap map = IdMap::Empty(kind);
  if (kind != ExternalIds::kText) {
    map.ids.shape = {count};
    AG_ASSIGN_OR_RETURN(map.ids.data, AllocateFor<int64_t>(count));
    std::ranges::iota(map.ids.As<int64_t>(), 0);
  }
  base_ids_ = std::make_shared<const BaseIds>(std::move(map));
  return absl::OkStatus();
}

absl::Status NodeDirectory::AddIds(const External& ids, uint64_t first) {
  if (ids.size() == 0) return absl::OkStatus();
  constexpr uint64_t kChunk = ChunkedArray<char>::kChunkSize;
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::string_view id = ids[i];
    if (added_size_ % kChunk + id.size() > kChunk) {
      added_size_ += kChunk - added_size_ % kChunk;
    }
    std::ranges::copy(id, &added_ids_.Writable(added_size_));
    places_.Writable(first + i) = added_size_ << kSizeBits | id.size();
    added_size_ += id.size();
  }
  added_end_ = first + ids.size();
  num_added_ += ids.size();
  if (added_index_ == nullptr || added_index_->room() < num_added_) {
    // Growing by half keeps the index within 15 bytes an id.
    AG_ASSIGN_OR_RETURN(IdIndex larger,
                        IdIndex::WithRoomFor(num_added_ + num_added_ / 2));
    if (added_index_ != nullptr) larger.InsertAllOf(*added_index_);
    added_index_ = std::make_shared<IdIndex>(std::move(larger));
  }
  InsertAll(
      *added_index_, ids.size(),
      [&](uint64_t i) -> NodeId { return first + i; },
      [&](NodeId node) { return ids[node - first]; });
  return absl::OkStatus();
}

void NodeDirectory::Delete(Arena& arena, std::span<const uint64_t> nodes) {
  arena_ = &arena;
  deleted_since_.Add(arena, nodes);
}

absl::Status NodeDirectory::FlattenInto(StaticGraph& graph,
                                        uint32_t node_type) const {
  Buffer deleted = deleted_in_base_;
  if (!deleted_since_.empty()) {
    const uint64_t count = graph.schema().node_types[node_type].count;
    AG_ASSIGN_OR_RETURN(deleted, Allocate((count + 7) / 8));
    for (uint64_t node = 0; node < count; ++node) {
      if (IsDeleted(node)) Mark(deleted.bytes(), node);
    }
  }
  AG_RETURN_IF_ERROR(graph.SetDeletedNodes(node_type, deleted));
  if (base_ids_ == nullptr) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(IdMap map, FlattenIds());
  return graph.SetIdMap(node_type, std::move(map));
}

absl::StatusOr<IdMap> NodeDirectory::FlattenIds() const {
  const IdMap& base = base_ids_->map();
  if (num_added_ == 0 && deleted_since_.empty()) return base;
  const bool is_text = base.kind() == ExternalIds::kText;
  const uint64_t count = std::max(base.size(), added_end_);
  IdMap flat = IdMap::Empty(base.kind());
  AG_ASSIGN_OR_RETURN(const Buffer ids,
                      Allocate(is_text ? base.ids.data.size() + added_size_
                                       : count * sizeof(int64_t)));
  flat.ends.shape = {is_text ? count : 0};
  AG_ASSIGN_OR_RETURN(flat.ends.data, AllocateFor<uint64_t>(flat.ends.rows()));
  uint64_t end = 0;
  for (uint64_t node = 0; node < count; ++node) {
    AG_ASSIGN_OR_RETURN(std::string_view id,
                        node < base.size() ? base.IdOf(node) : AddedId(node));
    if (IsDeleted(node)) id = {};
    if (id.size() > ids.size() - end) {
      return Corrupt("the ids of the id map overlap");
    }
    std::ranges::copy(id, ids.As<char>().data() + end);
    end += is_text ? id.size() : sizeof(int64_t);
    if (is_text) flat.ends.As<uint64_t>()[node] = end;
  }
  flat.ids.shape = {is_text ? end : count};
  flat.ids.data = ids.Slice(0, end);
  AG_ASSIGN_OR_RETURN(flat.order.data, FlattenOrder(flat));
  flat.order.shape = {flat.order.As<NodeId>().size()};
  // An empty order would mean that every node has an id.
  return flat.order.rows() > 0 ? flat : IdMap::Empty(base.kind());
}

// Merges the nodes of the base, which are in order, with the added ones.
absl::StatusOr<Buffer> NodeDirectory::FlattenOrder(const IdMap& flat) const {
  const IdMap& base = base_ids_->map();
  const auto less = [&](NodeId a, NodeId b) {
    return flat.Compare(*flat.IdOf(a), *flat.IdOf(b)) < 0;
  };
  Scratch<NodeId> order;
  for (uint64_t rank = 0; rank < base.num_ids(); ++rank) {
    AG_ASSIGN_OR_RETURN(const NodeId node, base.NodeAt(rank));
    if (!IsDeleted(node)) AG_RETURN_IF_ERROR(order.Append(node));
  }
  const size_t from_base = order.size();
  for (uint64_t node = base.size(); node < added_end_; ++node) {
    if (AddedId(node).empty() || IsDeleted(node)) continue;
    AG_RETURN_IF_ERROR(order.Append(node));
  }
  NodeId* const middle = order.data() + from_base;
  std::ranges::sort(order.span().subspan(from_base), less);
  std::ranges::inplace_merge(order.data(), middle, order.data() + order.size(),
                             less);
  return order.buffer();
}

}  // namespace aethergraph
