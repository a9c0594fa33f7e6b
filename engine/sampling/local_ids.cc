#include "engine/sampling/local_ids.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kAhead = 32;

// The crossovers that `./dev bench kernels` shows. The direct array wins
// outright while it fits the second-level cache; while it fits the last level,
// if the batch is large enough to keep it there; and beyond that only when it
// is hardly larger than the hash table.
bool DirectIsFaster(uint64_t num_nodes, uint64_t ids) {
  if (num_nodes <= 1 << 17) return true;
  return num_nodes <= ids * (num_nodes <= 1 << 22 ? 256 : 8);
}

}  // namespace

// A table gives the address to prefetch for a key, and the key's stamp, which
// is below the floor if the key is new.
struct LocalIds::DirectTable {
  static constexpr bool kHasTrees = false;

  static NodeId KeyAt(const NodeId* nodes, const uint32_t*, size_t i) {
    return nodes[i];
  }
  const void* Home(NodeId node) const { return stamps + node; }
  uint32_t& Stamp(NodeId node) const { return stamps[node]; }

  uint32_t* stamps;
};

template <class Key>
struct LocalIds::HashedTable {
  static constexpr bool kHasTrees = sizeof(Key) > sizeof(NodeId);

  HashedTable(const Scratch<Entry<Key>>& table, uint32_t floor)
      : entries(table.data()),
        mask(table.size() - 1),
        shift(std::countl_zero(mask)),
        floor(floor) {}

  static Key KeyAt(const NodeId* nodes, const uint32_t* trees, size_t i) {
    if constexpr (kHasTrees) return uint64_t{trees[i]} << 32 | nodes[i];
    return nodes[i];
  }

  size_t Slot(Key key) const {
    return (kHasTrees ? Scramble(key) : key * 0x9e3779b97f4a7c15) >> shift;
  }
  const void* Home(Key key) const { return entries + Slot(key); }

  uint32_t& Stamp(Key key) const {
    size_t i = Slot(key);
    // One branch for both tests: it is the collision that is rare.
    while ((static_cast<int>(entries[i].stamp >= floor) &
            static_cast<int>(entries[i].key != key)) != 0) {
      i = (i + 1) & mask;
    }
    entries[i].key = key;
    return entries[i].stamp;
  }

  Entry<Key>* entries;
  size_t mask;
  int shift;
  uint32_t floor;
};

void LocalIds::WithTable(auto use) {
  if (table_ == Table::kDirect) return use(DirectTable{direct_.data()});
  if (disjoint_) return use(HashedTable<uint64_t>(hashed_with_trees_, floor_));
  use(HashedTable<NodeId>(hashed_, floor_));
}

absl::Status LocalIds::Start(uint64_t num_nodes, std::span<const int64_t> seeds,
                             std::optional<uint32_t> first_tree) {
  // Only a batch that had a table wrote stamps, and MakeRoom saw that they fit.
  if (table_ != Table::kAuto) floor_ += nodes_.size();
  table_ = Table::kAuto;
  num_nodes_ = num_nodes;
  disjoint_ = first_tree.has_value();
  AG_RETURN_IF_ERROR(trees_.Resize(disjoint_ ? seeds.size() : 0));
  std::ranges::iota(trees_.span(), first_tree.value_or(0));
  AG_RETURN_IF_ERROR(nodes_.Resize(seeds.size()));
  std::ranges::transform(seeds, nodes_.data(), [](int64_t seed) {
    return static_cast<NodeId>(seed);
  });
  return absl::OkStatus();
}

absl::Status LocalIds::MakeRoom(size_t more) {
  const size_t count = nodes_.size();
  const size_t most =
      count + (disjoint_ ? more : std::min<uint64_t>(more, num_nodes_));
  if (most > kMaxBatchItems) {
    return OverLimit("a batch has at most ", kMaxBatchItems,
                     " nodes of a type");
  }
  AG_RETURN_IF_ERROR(nodes_.Resize(most));
  nodes_.Truncate(count);
  if (disjoint_) {
    AG_RETURN_IF_ERROR(trees_.Resize(most));
    trees_.Truncate(count);
  }
  const size_t slots = disjoint_ ? hashed_with_trees_.size() : hashed_.size();
  const bool fits = table_ == Table::kDirect ||
                    (table_ == Table::kHashed && 2 * most <= slots);
  if (fits && floor_ + most < UINT32_MAX) return absl::OkStatus();
  return StartTable(most);
}

// With room for `most` nodes, and with those so far entered.
absl::Status LocalIds::StartTable(size_t most) {
  const size_t count = nodes_.size();
  if (std::exchange(table_, Table::kAuto) != Table::kAuto) floor_ += count;
  if (floor_ + most >= UINT32_MAX) {
    direct_ = {};
    hashed_ = {};
    hashed_with_trees_ = {};
    floor_ = 1;
  }
  const bool direct =
      !disjoint_ && (policy_ == Table::kAuto ? DirectIsFaster(num_nodes_, most)
                                             : policy_ == Table::kDirect);
  const size_t slots = std::bit_ceil(3 * most + 2);
  if (direct) {
    AG_RETURN_IF_ERROR(direct_.Resize(num_nodes_));
  } else {
    AG_RETURN_IF_ERROR(disjoint_ ? hashed_with_trees_.Resize(slots)
                                 : hashed_.Resize(slots));
  }
  table_ = direct ? Table::kDirect : Table::kHashed;
  WithTable([&](const auto table) {
    const auto key = [&](size_t i) {
      return table.KeyAt(nodes_.data(), trees_.data(), i);
    };
    for (size_t i = 0; i < count; ++i) {
      Prefetch(table.Home(key(std::min(i + kAhead, count - 1))));
      uint32_t& stamp = table.Stamp(key(i));
      if (stamp < floor_) stamp = floor_ + i;
    }
  });
  return absl::OkStatus();
}

absl::Status LocalIds::Assign(std::span<NodeId> ids, const uint32_t* trees) {
  if (ids.empty()) return absl::OkStatus();
  AG_RETURN_IF_ERROR(MakeRoom(ids.size()));
  WithTable([&]<class Lookup>(const Lookup table) {
    const auto key = [=](size_t i) {
      return Lookup::KeyAt(ids.data(), trees, i);
    };
    const uint32_t floor = floor_;
    NodeId* const nodes = nodes_.data();
    uint32_t count = nodes_.size();
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size()) Prefetch(table.Home(key(i + kAhead)));
      // No branch: whether a node is new cannot be predicted.
      uint32_t& stamp = table.Stamp(key(i));
      const bool is_new = stamp < floor;
      // Stale ones wrap.
      const uint32_t number = std::min(stamp - floor, count);
      stamp = floor + number;
      nodes[count] = ids[i];
      if constexpr (Lookup::kHasTrees) trees_[count] = trees[i];
      count += is_new;
      ids[i] = number;
    }
    nodes_.Truncate(count);
    trees_.Truncate(Lookup::kHasTrees ? count : 0);
  });
  return absl::OkStatus();
}

absl::Status LocalIds::Find(std::span<NodeId> ids, const uint32_t* trees) {
  AG_RETURN_IF_ERROR(MakeRoom(0));
  WithTable([&](const auto table) {
    const auto key = [&](size_t i) {
      return table.KeyAt(ids.data(), trees, i);
    };
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size()) Prefetch(table.Home(key(i + kAhead)));
      const uint32_t stamp = table.Stamp(key(i));
      ids[i] = stamp < floor_ ? kAbsent : stamp - floor_;
    }
  });
  return absl::OkStatus();
}

}  // namespace aethergraph
