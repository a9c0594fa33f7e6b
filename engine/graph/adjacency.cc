#include "engine/graph/adjacency.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kPrefetchDistance = 128;

// How many positions ResolveLive takes at a time. Only a few of them lie in the
// delta, and those few must still be enough for their cache misses to overlap.
constexpr size_t kResolveBlock = 2048;

// With a delta, a position holds an index into LiveRows in its high bits, and a
// rank within that row in this many low bits.
constexpr int kRankBits = 32;

// Calls `take(i)` for each i in turn, having prefetched item indexes[i] of
// `table`, whose items are `width` bytes each. Returns the first i for which
// `take` returns false, or else indexes.size().
size_t VisitPrefetched(const Buffer& table, size_t width,
                       std::span<const uint64_t> indexes, const auto& take) {
  const std::byte* const items = table.data();
  const size_t count = indexes.size();
  for (size_t i = 0; i < std::min(kPrefetchDistance, count); ++i) {
    Prefetch(items + indexes[i] * width);
  }
  for (size_t i = 0; i < count; ++i) {
    if (i + kPrefetchDistance < count) {
      Prefetch(items + indexes[i + kPrefetchDistance] * width);
    }
    if (!take(i)) [[unlikely]] {
      return i;
    }
  }
  return count;
}

// Does what std::lower_bound does, without its unpredictable branches.
const NodeId* LowerBound(std::span<const NodeId> row, NodeId neighbor) {
  const NodeId* first = row.data();
  size_t size = row.size();
  for (; size > 1; size -= size / 2) {
    first +=
        __builtin_unpredictable(first[size / 2 - 1] < neighbor) ? size / 2 : 0;
  }
  return first + (size == 1 && *first < neighbor ? 1 : 0);
}

}  // namespace

absl::Status Adjacency::Locate(std::span<const NodeId> nodes, Row* rows,
                               LiveRows& live) const {
  if (!changed()) return LocateInBase(nodes, rows);
  AG_RETURN_IF_ERROR(live.Resize(nodes.size()));
  for (size_t begin = 0; begin < nodes.size(); begin += kLiveBlock) {
    const size_t end = std::min(begin + kLiveBlock, nodes.size());
    AG_RETURN_IF_ERROR(Open(nodes.subspan(begin, end - begin), &live[begin]));
    for (size_t i = begin; i < end; ++i) {
      LiveRow& row = live[i];
      row.kept = row.base.degree - TreeSize(*arena_, row.deleted);
      rows[i] = {i << kRankBits,
                 uint64_t{row.kept} + TreeSize(*arena_, row.inserted)};
      if (std::max(rows[i].degree, row.base.degree) >> kRankBits != 0)
          [[unlikely]] {
        return OverLimit("node ", nodes[i],
                         " has 2^32 edges or more, too many for a live graph");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Adjacency::Open(std::span<const NodeId> nodes,
                             LiveRow* rows) const {
  std::array<Row, kLiveBlock> base;
  std::array<Handle, kLiveBlock> inserted = {};
  std::array<Handle, kLiveBlock> deleted = {};
  AG_RETURN_IF_ERROR(LocateInBase(nodes, base.data()));
  if (!delta_.inserted.empty()) {
    delta_.inserted.Find(*arena_, nodes, inserted.data());
  }
  if (!delta_.deleted.empty()) {
    delta_.deleted.Find(*arena_, nodes, deleted.data());
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    rows[i] = {base[i], inserted[i], deleted[i]};
  }
  return absl::OkStatus();
}

absl::Status Adjacency::LocateInBase(std::span<const NodeId> nodes,
                                     Row* rows) const {
  const uint64_t* offsets = base_->offsets.As<uint64_t>().data();
  const uint64_t num_rows = base_->num_rows();
  const uint64_t num_edges = base_->num_edges();
  const auto prefetch = [&](size_t i) {
    Prefetch(offsets + nodes[i]);
    Prefetch(offsets + nodes[i] + 1);
  };
  for (size_t i = 0; i < std::min(kPrefetchDistance, nodes.size()); ++i) {
    prefetch(i);
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i + kPrefetchDistance < nodes.size()) prefetch(i + kPrefetchDistance);
    rows[i] = {};
    if (nodes[i] >= num_rows) continue;
    const uint64_t* bounds = offsets + nodes[i];
    if (bounds[0] > bounds[1] || bounds[1] > num_edges) [[unlikely]] {
      return base_->RowOf(nodes[i]).status();
    }
    rows[i] = {bounds[0], bounds[1] - bounds[0]};
  }
  return absl::OkStatus();
}

absl::Status Adjacency::Resolve(std::span<uint64_t> positions,
                                NodeId* neighbors, const LiveRows& live) const {
  if (!changed()) return ResolveInBase(positions, neighbors);
  for (size_t begin = 0; begin < positions.size(); begin += kResolveBlock) {
    const std::span<uint64_t> block = positions.subspan(
        begin, std::min(kResolveBlock, positions.size() - begin));
    AG_RETURN_IF_ERROR(WithEntryType(kind_, [&]<class Entry>() {
      return ResolveLive<Entry>(block, neighbors + begin, live);
    }));
  }
  return absl::OkStatus();
}

absl::Status Adjacency::ResolveInBase(std::span<uint64_t> positions,
                                      NodeId* neighbors) const {
  const Csr& csr = *base_;
  const NodeId* const table = csr.neighbors.As<NodeId>().data();
  size_t done =
      VisitPrefetched(csr.neighbors, sizeof(NodeId), positions,
                      [=, bound = csr.num_columns](size_t i) {
                        return (neighbors[i] = table[positions[i]]) < bound;
                      });
  if (done == positions.size() && csr.id_space.bound == 0) {
    std::ranges::fill(positions, kNoEdgeId);
  } else if (done == positions.size() && !csr.edge_ids.empty()) {
    done =
        VisitPrefetched(csr.edge_ids, csr.id_bytes(), positions, [&](size_t i) {
          const uint64_t id = csr.EdgeId(positions[i]);
          if (!csr.id_space.Contains(id)) return false;
          positions[i] = id;
          return true;
        });
  }
  return done == positions.size() ? absl::OkStatus()
                                  : csr.BadEntry(positions[done]);
}

template <class Entry>
absl::Status Adjacency::ResolveLive(std::span<uint64_t> positions,
                                    NodeId* neighbors,
                                    const LiveRows& live) const {
  // Translate the positions that lie in the base, and collect the others in
  // `in_delta`. Those become position 0 for now, so that ResolveInBase can take
  // the whole block. The loop does not branch on where a position lies, since
  // that cannot be predicted.
  struct Inserted {
    uint32_t index;  // The index into `positions`.
    Handle tree;
    uint32_t rank;
  };
  std::array<Inserted, kResolveBlock> in_delta;
  size_t delta_count = 0;
  for (uint32_t i = 0; i < positions.size(); ++i) {
    const LiveRow& row = live[positions[i] >> kRankBits];
    const auto rank = static_cast<uint32_t>(positions[i]);
    const uint64_t in_base = rank < row.kept ? 1 : 0;
    uint32_t offset = row.first_kept + rank;
    if (row.deleted != kNull && in_base != 0) {
      offset = CTree<uint32_t>(*arena_).Absent(row.deleted, offset);
    }
    in_delta[delta_count] = {i, row.inserted,
                             row.first_inserted + rank - row.kept};
    delta_count += 1 - in_base;
    positions[i] = (row.base.first + offset) & -in_base;
  }
  if (delta_count < positions.size()) {
    AG_RETURN_IF_ERROR(ResolveInBase(positions, neighbors));
  }
  // Descend all the trees one level at a time, so that their cache misses
  // overlap.
  const CTree<Entry> trees(*arena_);
  while (delta_count > 0) {
    const size_t count = std::exchange(delta_count, 0);
    for (size_t j = 0; j < count; ++j) arena_->Prefetch(in_delta[j].tree);
    for (size_t j = 0; j < count; ++j) {
      auto [i, tree, rank] = in_delta[j];
      if (trees.Descend(tree, rank)) {
        in_delta[delta_count++] = {i, tree, rank};
      } else {
        const Entry& entry = trees.At(tree, rank);
        neighbors[i] = entry.neighbor;
        positions[i] = entry.id;
      }
    }
  }
  return absl::OkStatus();
}

bool Adjacency::Contains(const LiveRow& row, NodeId neighbor) const {
  const std::span<const NodeId> base = BaseNeighbors(row);
  // Some copies of a parallel edge may be deleted while others remain.
  for (size_t i = base_->sorted ? LowerBound(base, neighbor) - base.data() : 0;
       i < base.size() && (base[i] == neighbor || !base_->sorted); ++i) {
    if (base[i] == neighbor &&
        (row.deleted == kNull ||
         CTree<uint32_t>(*arena_).Find(row.deleted, i) == nullptr)) {
      return true;
    }
  }
  if (row.inserted == kNull) return false;
  return WithEntryType(kind_, [&]<class Entry>() {
    const CTree<Entry> tree(*arena_);
    if (kind_ != EntryKind::kTimed) {
      return tree.Find(row.inserted, Entry::Of(neighbor, 0, 0)) != nullptr;
    }
    bool any = false;
    tree.ForEach(row.inserted, [&](const Entry& entry) {
      any |= entry.neighbor == neighbor;
    });
    return any;
  });
}

}  // namespace aethergraph
