#include "engine/sampling/local_ids.h"

#include <algorithm>
#include <bit>

#include "engine/base/memory.h"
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

// A table gives the address to prefetch for a node, and the node's stamp, which
// is below the floor if the node is new.
struct LocalIds::DirectTable {
  const void* Home(NodeId node) const { return stamps + node; }
  uint32_t& Stamp(NodeId node) const { return stamps[node]; }

  uint32_t* stamps;
};

struct LocalIds::HashedTable {
  size_t Slot(NodeId node) const {
    return (node * 0x9e3779b97f4a7c15) >> shift;
  }
  const void* Home(NodeId node) const { return entries + Slot(node); }
  uint32_t& Stamp(NodeId node) const {
    size_t i = Slot(node);
    // One branch for both tests: it is the collision that is rare.
    while ((static_cast<int>(entries[i].stamp >= floor) &
            static_cast<int>(entries[i].node != node)) != 0) {
      i = (i + 1) & mask;
    }
    entries[i].node = node;
    return entries[i].stamp;
  }

  Entry* entries;
  size_t mask;
  int shift;
  uint32_t floor;
};

void LocalIds::WithTable(auto use) {
  if (table_ == Table::kDirect) return use(DirectTable{direct_.data()});
  const size_t mask = hashed_.size() - 1;
  use(HashedTable{hashed_.data(), mask, std::countl_zero(mask), floor_});
}

absl::Status LocalIds::Start(uint64_t num_nodes,
                             std::span<const int64_t> seeds) {
  // Only a batch that had a table wrote stamps, and MakeRoom saw that they fit.
  if (table_ != Table::kAuto) floor_ += nodes_.size();
  table_ = Table::kAuto;
  num_nodes_ = num_nodes;
  AG_RETURN_IF_ERROR(nodes_.Resize(seeds.size()));
  std::ranges::transform(seeds, nodes_.data(), [](int64_t seed) {
    return static_cast<NodeId>(seed);
  });
  return absl::OkStatus();
}

absl::Status LocalIds::MakeRoom(size_t more) {
  const size_t count = nodes_.size();
  const size_t most = count + std::min<uint64_t>(more, num_nodes_);
  if (most > kMaxBatchItems) {
    return OverLimit("a batch has at most ", kMaxBatchItems,
                     " nodes of a type");
  }
  AG_RETURN_IF_ERROR(nodes_.Resize(most));
  nodes_.Truncate(count);

  const bool fits = table_ == Table::kDirect ||
                    (table_ == Table::kHashed && 2 * most <= hashed_.size());
  if (fits && floor_ + most < UINT32_MAX) return absl::OkStatus();

  // Start a new table, and enter the nodes so far.
  if (std::exchange(table_, Table::kAuto) != Table::kAuto) floor_ += count;
  if (floor_ + most >= UINT32_MAX) {
    direct_ = {};
    hashed_ = {};
    floor_ = 1;
  }
  const bool direct = policy_ == Table::kAuto ? DirectIsFaster(num_nodes_, most)
                                              : policy_ == Table::kDirect;
  AG_RETURN_IF_ERROR(direct ? direct_.Resize(num_nodes_)
                            : hashed_.Resize(std::bit_ceil(3 * most)));
  table_ = direct ? Table::kDirect : Table::kHashed;
  WithTable([&](const auto table) {
    for (size_t i = 0; i < count; ++i) {
      Prefetch(table.Home(nodes_[std::min(i + kAhead, count - 1)]));
      uint32_t& stamp = table.Stamp(nodes_[i]);
      if (stamp < floor_) stamp = floor_ + i;
    }
  });
  return absl::OkStatus();
}

absl::Status LocalIds::Assign(std::span<NodeId> ids) {
  if (ids.empty()) return absl::OkStatus();
  AG_RETURN_IF_ERROR(MakeRoom(ids.size()));
  WithTable([&](const auto table) {
    const uint32_t floor = floor_;
    NodeId* const nodes = nodes_.data();
    uint32_t count = nodes_.size();
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kAhead < ids.size()) Prefetch(table.Home(ids[i + kAhead]));
      // No branch: whether a node is new cannot be predicted.
      uint32_t& stamp = table.Stamp(ids[i]);
      const bool is_new = stamp < floor;
      // Stale ones wrap.
      const uint32_t number = std::min(stamp - floor, count);
      stamp = floor + number;
      nodes[count] = ids[i];
      count += is_new;
      ids[i] = number;
    }
    nodes_.Truncate(count);
  });
  return absl::OkStatus();
}

}  // namespace aethergraph
