#include "engine/graph/adjacency.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "engine/base/isa.h"
#include "engine/base/lane_mask.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kPrefetchDistance = 128;

// How many positions ResolveLive takes at a time. Only a few of them lie in
// deep trees, and those must still be enough for their cache misses to overlap.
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

// Does what CTree::FindInChunk does for a row that has no deleted edges, by
// comparing all the words of the chunk at once.
template <class Entry>
[[gnu::always_inline]] inline const Entry* FindByPlace(
    const typename CTree<Entry>::Chunk& chunk, uint32_t& rank) {
  constexpr size_t kWords = kCacheLine / sizeof(uint32_t);
  using Words = Vector<uint32_t, kWords>;
  // For each word that holds a place, the index of its entry. Any other word
  // has an index past the end.
  alignas(Words) static constexpr std::array<uint32_t, kWords> kIndexes = [] {
    std::array<uint32_t, kWords> indexes;
    indexes.fill(UINT32_MAX);
    for (uint32_t i = 0; i < CTree<Entry>::kChunkEntries; ++i) {
      indexes[(offsetof(typename CTree<Entry>::Chunk, entries) +
               i * sizeof(Entry) + offsetof(Entry, place)) /
              sizeof(uint32_t)] = i;
    }
    return indexes;
  }();
  const Words& indexes = *reinterpret_cast<const Words*>(kIndexes.data());
  const Words ranks = *reinterpret_cast<const Words*>(&chunk) + indexes;
  const auto used = indexes < chunk.count;
  const int passed = std::popcount(LaneMask(used & (ranks < rank)));
  const bool found = LaneMask(used & (ranks == rank)) != 0;
  rank -= passed;
  return __builtin_unpredictable(found) ? &chunk.entries[passed] : nullptr;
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
      row.num_inserted = TreeSize(*arena_, row.inserted);
      rows[i] = {
          i << kRankBits,
          row.base.degree - TreeSize(*arena_, row.deleted) + row.num_inserted};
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
      return delta_.deleted.empty()
                 ? ResolveLive<Entry, false>(block, neighbors + begin, live)
                 : ResolveLive<Entry, true>(block, neighbors + begin, live);
    }));
  }
  return absl::OkStatus();
}

std::optional<std::span<const NodeId>> Adjacency::StoredNeighbors(
    const Row& positions, const LiveRows& live) const {
  uint64_t first = positions.first;
  if (changed()) {
    const LiveRow& row = live[first >> kRankBits];
    if (row.changed()) return std::nullopt;
    first = row.base.first + static_cast<uint32_t>(first);
  }
  return base_->neighbors.As<NodeId>().subspan(first, positions.degree);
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

template <class Entry, bool kAnyDeleted>
absl::Status Adjacency::ResolveLive(std::span<uint64_t> positions,
                                    NodeId* neighbors,
                                    const LiveRows& live) const {
  // The search for a position in the inserted entries of its row.
  struct Search {
    Handle tree;
    uint32_t rank;
  };
  const CTree<Entry> trees(*arena_);
  const auto row_of = [&](uint32_t i) -> const LiveRow& {
    return live[positions[i] >> kRankBits];
  };
  const auto kept_before = [&](uint32_t i) {
    return [&, i](const Entry& entry) -> uint32_t {
      return kAnyDeleted ? KeptBefore(row_of(i), entry.place) : entry.place;
    };
  };

  // Descend all the trees one level at a time, so that their cache misses
  // overlap. No loop branches on where a position lies, since that cannot be
  // predicted.
  std::array<Search, kResolveBlock> searches;
  std::array<uint32_t, kResolveBlock> in_branches;
  size_t open = 0;
  for (uint32_t i = 0; i < positions.size(); ++i) {
    const LiveRow& row = row_of(i);
    searches[i] = {row.inserted, static_cast<uint32_t>(positions[i])};
    arena_->Prefetch(row.inserted);
    in_branches[open] = i;
    open += row.num_inserted > CTree<Entry>::kChunkEntries ? 1 : 0;
  }
  while (open > 0) {
    for (const uint32_t i :
         std::span(in_branches).first(std::exchange(open, 0))) {
      auto& [tree, rank] = searches[i];
      in_branches[open] = i;
      open += trees.Descend(tree, rank, kept_before(i)) ? 1 : 0;
      arena_->Prefetch(tree);
    }
  }

  // A position that lies in the delta becomes position 0 for now, so that
  // ResolveInBase can take the whole block.
  std::array<std::pair<uint32_t, const Entry*>, kResolveBlock> in_delta;
  const size_t delta_count = Vectorized([&](auto) {
    size_t count = 0;
    for (uint32_t i = 0; i < positions.size(); ++i) {
      arena_->Prefetch(
          searches[std::min<size_t>(i + 16, positions.size() - 1)].tree);
      const LiveRow& row = row_of(i);
      auto [tree, rank] = searches[i];
      const Entry* entry = nullptr;
      if (kAnyDeleted && row.deleted != kNull) {
        entry = trees.FindInChunk(tree, rank, kept_before(i));
        rank = CTree<uint32_t>(*arena_).Absent(row.deleted, rank);
      } else {
        entry = FindByPlace<Entry>(trees.ChunkAt(tree), rank);
      }
      const uint64_t in_base = entry == nullptr ? 1 : 0;
      positions[i] = (row.base.first + rank) & -in_base;
      in_delta[count] = {i, entry};
      count += 1 - in_base;
    }
    return count;
  });
  if (delta_count < positions.size()) {
    AG_RETURN_IF_ERROR(ResolveInBase(positions, neighbors));
  }
  for (const auto [i, entry] : std::span(in_delta).first(delta_count)) {
    const RowEdge edge = EdgeOf(*entry, base_->id_space);
    neighbors[i] = edge.neighbor;
    positions[i] = edge.id;
  }
  return absl::OkStatus();
}

uint64_t Adjacency::PlaceOf(const LiveRow& row, NodeId neighbor) const {
  const std::span<const NodeId> base = BaseNeighbors(row);
  return base_->sorted ? LowerBound(base, neighbor) - base.data() : 0;
}

bool Adjacency::Contains(const LiveRow& row, NodeId neighbor,
                         uint64_t place) const {
  const std::span<const NodeId> base = BaseNeighbors(row);
  // Some copies of a parallel edge may be deleted while others remain.
  for (size_t i = place;
       i < base.size() && (base[i] == neighbor || !base_->sorted); ++i) {
    if (base[i] == neighbor &&
        (row.deleted == kNull ||
         CTree<uint32_t>(*arena_).Find(row.deleted, i) == nullptr)) {
      return true;
    }
  }
  if (arena_ == nullptr) return false;
  return WithEntryType(kind_, [&]<class Entry>() {
    const CTree<Entry> tree(*arena_);
    if (kind_ != EntryKind::kTimed) {
      return tree.Find(row.inserted, Entry{neighbor}) != nullptr;
    }
    bool any = false;
    tree.ForEach(row.inserted, [&](const Entry& entry) {
      any |= entry.neighbor == neighbor;
    });
    return any;
  });
}

}  // namespace aethergraph
