#include "engine/sampling/local_ids.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/scramble.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// How many ids ahead of the current one a loop prefetches.
constexpr size_t kAhead = 32;

// Whether an array of `num_nodes` slots beats a hash table for `ids` nodes, by
// the crossovers that `./dev bench kernels` shows. An array that fits the
// second-level cache always wins. One that fits the last-level cache wins if
// the batch is large enough to keep it there. A larger one wins only if it is
// hardly larger than the hash table.
bool DirectIsFaster(uint64_t num_nodes, uint64_t ids) {
  if (num_nodes <= 1 << 17) return true;
  return num_nodes <= ids * (num_nodes <= 1 << 22 ? 256 : 8);
}

size_t SlotsFor(size_t nodes) { return std::bit_ceil(3 * nodes + 2); }

// Replaces each of `ids` with its local id in `table`, or with kAbsent.
void FindIn(const auto table, std::span<NodeId> ids) {
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kAhead < ids.size()) Prefetch(table.AddressOf(ids[i + kAhead]));
    const uint32_t stamp = table.Stamp(ids[i]);
    ids[i] = stamp < table.floor ? LocalIds::kAbsent : stamp - table.floor;
  }
}

// Calls `use(tree, ids)` for each run of ids that are in one tree.
absl::Status ForEachRun(std::span<NodeId> ids, const uint32_t* trees,
                        const auto& use) {
  for (size_t begin = 0, end = 0; begin < ids.size(); begin = end) {
    while (end < ids.size() && trees[end] == trees[begin]) ++end;
    AG_RETURN_IF_ERROR(use(trees[begin], ids.subspan(begin, end - begin)));
  }
  return absl::OkStatus();
}

// Appends `more` zeroed items, and returns them.
template <class T>
absl::StatusOr<std::span<T>> Extend(Scratch<T>& items, size_t more) {
  AG_RETURN_IF_ERROR(items.Resize(items.size() + more));
  const std::span<T> added = items.span().last(more);
  std::ranges::fill(added, T{});
  return added;
}

}  // namespace

// Both kinds of table have the same two methods. AddressOf gives the address to
// prefetch for a node. Stamp gives the node's stamp, which is below the floor
// if the node is new.
struct LocalIds::DirectTable {
  const void* AddressOf(NodeId node) const { return stamps + node; }
  uint32_t& Stamp(NodeId node) const { return stamps[node]; }

  uint32_t* stamps;
  uint32_t floor;
};

// A table with linear probing. Its size is a power of two, and it is at most
// half full.
struct LocalIds::HashedTable {
  HashedTable(std::span<Entry> slots, uint32_t floor)
      : entries(slots.data()),
        mask(slots.size() - 1),
        shift(std::countl_zero(mask)),
        floor(floor) {}

  size_t Slot(NodeId node) const { return node * kGolden64 >> shift; }
  const void* AddressOf(NodeId node) const { return entries + Slot(node); }

  uint32_t& Stamp(NodeId node) const {
    size_t i = Slot(node);
    // The two tests share one branch. Each alone is unpredictable, but a
    // collision, where both hold, is rare.
    while ((static_cast<int>(entries[i].stamp >= floor) &
            static_cast<int>(entries[i].key != node)) != 0) {
      i = (i + 1) & mask;
    }
    entries[i].key = node;
    return entries[i].stamp;
  }

  Entry* entries;
  size_t mask;
  int shift;
  uint32_t floor;
};

void LocalIds::WithTable(auto use) {
  if (table_ == Table::kDirect) return use(DirectTable{direct_.data(), floor_});
  use(HashedTable(hashed_.span(), floor_));
}

absl::Status LocalIds::Start(uint64_t num_nodes, std::span<const int64_t> seeds,
                             std::optional<uint32_t> first_tree) {
  // The floor rises past the stamps of the last batch, if that had a table.
  // MakeRoom has ensured that this cannot overflow.
  if (table_ != Table::kAuto) floor_ += nodes_.size();
  table_ = Table::kAuto;
  num_nodes_ = num_nodes;
  num_seeds_ = seeds.size();
  first_tree_ = first_tree;
  tree_tables_.Truncate(0);
  tree_slots_.Truncate(0);
  nodes_.Truncate(0);
  AG_RETURN_IF_ERROR(ReserveNodes(seeds.size()));
  AG_RETURN_IF_ERROR(trees_.Resize(first_tree ? seeds.size() : 0));
  std::ranges::iota(trees_.span(), first_tree.value_or(0));
  AG_RETURN_IF_ERROR(nodes_.Resize(seeds.size()));
  std::ranges::transform(seeds, nodes_.data(), [](int64_t seed) {
    return static_cast<NodeId>(seed);
  });
  return absl::OkStatus();
}

absl::Status LocalIds::ReserveNodes(size_t more) {
  const size_t count = nodes_.size();
  if (count + more > kMaxBatchItems) {
    return OverLimit("a batch has at most ", kMaxBatchItems,
                     " nodes of a type");
  }
  AG_RETURN_IF_ERROR(nodes_.Resize(count + more));
  nodes_.Truncate(count);
  return absl::OkStatus();
}

absl::Status LocalIds::MakeRoom(size_t more) {
  more = std::min<uint64_t>(more, num_nodes_);
  AG_RETURN_IF_ERROR(ReserveNodes(more));
  const size_t capacity = nodes_.size() + more;
  const bool fits =
      table_ == Table::kDirect ||
      (table_ == Table::kHashed && 2 * capacity <= hashed_.size());
  if (fits && floor_ + capacity < UINT32_MAX) return absl::OkStatus();
  return StartTable(capacity);
}

absl::Status LocalIds::StartTable(size_t capacity) {
  const size_t count = nodes_.size();
  if (std::exchange(table_, Table::kAuto) != Table::kAuto) floor_ += count;
  if (floor_ + capacity >= UINT32_MAX) {
    direct_ = {};
    hashed_ = {};
    floor_ = 1;
  }
  const bool direct = policy_ == Table::kAuto
                          ? DirectIsFaster(num_nodes_, capacity)
                          : policy_ == Table::kDirect;
  AG_RETURN_IF_ERROR(direct ? direct_.Resize(num_nodes_)
                            : hashed_.Resize(SlotsFor(capacity)));
  table_ = direct ? Table::kDirect : Table::kHashed;
  WithTable([&](const auto table) {
    for (size_t i = 0; i < count; ++i) {
      Prefetch(table.AddressOf(nodes_[std::min(i + kAhead, count - 1)]));
      uint32_t& stamp = table.Stamp(nodes_[i]);
      if (stamp < floor_) stamp = floor_ + i;
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<LocalIds::HashedTable> LocalIds::TableOf(uint32_t tree,
                                                        size_t more) {
  constexpr uint32_t kFloor = 1;
  if (tree >= tree_tables_.size()) {
    AG_RETURN_IF_ERROR(
        Extend(tree_tables_, tree + 1 - tree_tables_.size()).status());
  }
  Tree& own = tree_tables_[tree];
  const size_t seed = size_t{tree} - first_tree_.value_or(0);
  // A tree's first table starts with its seed, if the seed is of this type.
  const bool add_seed = own.slots == 0 && seed < num_seeds_;
  if (add_seed) own.nodes = 1;
  const auto slots = [&] {
    return tree_slots_.span().subspan(own.first_slot, own.slots);
  };
  const size_t capacity = own.nodes + std::min<uint64_t>(more, num_nodes_);
  if (2 * capacity < own.slots) return HashedTable(slots(), kFloor);

  AG_ASSIGN_OR_RETURN(const std::span<Entry> added,
                      Extend(tree_slots_, SlotsFor(capacity)));
  const HashedTable table(added, kFloor);
  if (add_seed) table.Stamp(nodes_[seed]) = kFloor + seed;
  for (const Entry& entry : slots()) {
    if (entry.stamp >= kFloor) table.Stamp(entry.key) = entry.stamp;
  }
  own.first_slot = tree_slots_.size() - added.size();
  own.slots = added.size();
  return table;
}

void LocalIds::AssignIn(const auto table, std::span<NodeId> ids) {
  NodeId* const nodes = nodes_.data();
  uint32_t count = nodes_.size();
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kAhead < ids.size()) Prefetch(table.AddressOf(ids[i + kAhead]));
    // This loop does not branch on whether a node is new, because that cannot
    // be predicted.
    uint32_t& stamp = table.Stamp(ids[i]);
    const bool is_new = stamp < table.floor;
    // For a new node the subtraction wraps around, so the minimum is `count`.
    const uint32_t local_id = std::min(stamp - table.floor, count);
    stamp = table.floor + local_id;
    nodes[count] = ids[i];
    count += is_new;
    ids[i] = local_id;
  }
  nodes_.Truncate(count);
}

absl::Status LocalIds::Assign(std::span<NodeId> ids, const uint32_t* trees) {
  if (ids.empty()) return absl::OkStatus();
  if (!first_tree_) {
    AG_RETURN_IF_ERROR(MakeRoom(ids.size()));
    WithTable([&](const auto table) { AssignIn(table, ids); });
    return absl::OkStatus();
  }
  AG_RETURN_IF_ERROR(ReserveNodes(ids.size()));
  return ForEachRun(
      ids, trees, [&](uint32_t tree, std::span<NodeId> run) -> absl::Status {
        AG_ASSIGN_OR_RETURN(const HashedTable table, TableOf(tree, run.size()));
        const size_t before = nodes_.size();
        AssignIn(table, run);
        tree_tables_[tree].nodes += nodes_.size() - before;
        AG_RETURN_IF_ERROR(trees_.Resize(nodes_.size()));
        std::ranges::fill(trees_.span().subspan(before), tree);
        return absl::OkStatus();
      });
}

absl::Status LocalIds::Find(std::span<NodeId> ids, const uint32_t* trees) {
  if (!first_tree_) {
    AG_RETURN_IF_ERROR(MakeRoom(0));
    WithTable([&](const auto table) { FindIn(table, ids); });
    return absl::OkStatus();
  }
  return ForEachRun(
      ids, trees, [&](uint32_t tree, std::span<NodeId> run) -> absl::Status {
        AG_ASSIGN_OR_RETURN(const HashedTable table, TableOf(tree, 0));
        FindIn(table, run);
        return absl::OkStatus();
      });
}

}  // namespace aethergraph
