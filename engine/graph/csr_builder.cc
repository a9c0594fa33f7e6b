#include "engine/graph/csr_builder.h"

#include <atomic>
#include <bit>
#include <compare>

#include "engine/memory/memory.h"
#include "engine/memory/scratch.h"

namespace aethergraph {
namespace {

// An edge while its row is being sorted, in the commonest case: the neighbor is
// the sort key, and ids have 32 bits.
struct PackedEdge {
  static PackedEdge Of(int64_t /*key*/, uint64_t id, NodeId neighbor) {
    return {uint64_t{neighbor} << 32 | id};
  }
  uint64_t id() const { return bits & UINT32_MAX; }
  NodeId neighbor() const { return bits >> 32; }
  bool operator<(PackedEdge other) const { return bits < other.bits; }

  uint64_t bits;
};

// An edge while its row is being sorted, if it has a time or a 64-bit id.
struct KeyedEdge {
  static KeyedEdge Of(int64_t key, uint64_t id, NodeId neighbor) {
    return {key, id, neighbor};
  }
  uint64_t id() const { return edge; }
  NodeId neighbor() const { return node; }
  auto operator<=>(const KeyedEdge&) const = default;

  int64_t key;
  uint64_t edge;
  NodeId node;
};

}  // namespace

namespace internal {

absl::StatusOr<Buckets> Buckets::Create(const CsrLayout& layout, size_t parts) {
  // With more buckets than this, the lines being written no longer fit in the
  // cache.
  constexpr uint64_t kMostBuckets = 2048;
  // A row within a bucket must fit in a uint16.
  constexpr int kLargestShift = 16;
  const uint64_t edges = layout.num_edges;
  const uint64_t wanted = std::clamp<uint64_t>(edges >> 15, 1, kMostBuckets);
  Buckets buckets;
  buckets.times_ = layout.times;
  buckets.shift_ =
      std::min(kLargestShift, std::bit_width(layout.num_rows / wanted));
  buckets.cursors_.assign(
      parts, std::vector<uint64_t>((layout.num_rows >> buckets.shift_) + 1));
  Csr& csr = buckets.csr_ = {.id_space = layout.id_space,
                             .num_columns = layout.num_columns,
                             .sorted = layout.times.values.empty()};
  AG_ASSIGN_OR_RETURN(csr.offsets, AllocateFor<uint64_t>(layout.num_rows + 1));
  AG_ASSIGN_OR_RETURN(buckets.rows_, AllocateFor<uint16_t>(edges));
  AG_ASSIGN_OR_RETURN(csr.neighbors, AllocateFor<NodeId>(edges));
  AG_ASSIGN_OR_RETURN(csr.edge_ids, Allocate(edges * csr.id_bytes()));
  AG_ASSIGN_OR_RETURN(buckets.keys_,
                      AllocateFor<int64_t>(csr.sorted ? 0 : edges));
  return buckets;
}

void Buckets::AssignPositions() {
  uint64_t position = 0;
  for (size_t bucket = 0; bucket < cursors_.front().size(); ++bucket) {
    starts_.push_back(position);
    for (auto& part : cursors_) {
      position += std::exchange(part[bucket], position);
    }
  }
  starts_.push_back(position);
}

template <class Entry, class Id>
absl::StatusOr<bool> Buckets::SortBuckets(size_t first, size_t last,
                                          Job& job) const {
  const uint16_t* const rows = rows_.As<uint16_t>().data();
  const std::span<const int64_t> keys = keys_.As<int64_t>();
  NodeId* const neighbors = csr_.neighbors.As<NodeId>().data();
  Id* const ids = csr_.edge_ids.As<Id>().data();
  Scratch<Entry> scratch(Access::kRandom);
  bool ids_are_positions = true;
  for (size_t bucket = first; bucket < last; ++bucket) {
    const uint64_t begin = starts_[bucket];
    const uint64_t end = starts_[bucket + 1];
    AG_RETURN_IF_ERROR(scratch.Resize(end - begin));
    Entry* const entries = scratch.data();

    // Group the edges by row with a counting sort. Each cursor moves from its
    // row's start to its end, and so becomes the next row's offset.
    const uint64_t first_row = bucket << shift_;
    const std::span<uint64_t> cursors = csr_.offsets.As<uint64_t>().subspan(
        first_row + 1,
        std::min(uint64_t{1} << shift_, csr_.num_rows() - first_row));
    for (uint64_t i = begin; i < end; ++i) ++cursors[rows[i]];
    uint64_t start = 0;
    for (uint64_t& cursor : cursors) start += std::exchange(cursor, start);
    for (uint64_t i = begin; i < end; ++i) {
      entries[cursors[rows[i]]++] = Entry::Of(
          keys.empty() ? neighbors[i] : keys[i], ids[i], neighbors[i]);
    }

    Entry* row = entries;
    for (uint64_t& cursor : cursors) {
      Entry* const row_end = entries + cursor;
      if (!std::is_sorted(row, row_end)) std::sort(row, row_end);
      row = row_end;
      cursor += begin;
    }
    for (uint64_t i = begin; i < end; ++i) {
      neighbors[i] = entries[i - begin].neighbor();
      ids[i] = entries[i - begin].id();
      ids_are_positions &= entries[i - begin].id() == i;
    }
    AG_RETURN_IF_ERROR(job.Advance(end - begin));
  }
  return ids_are_positions;
}

absl::StatusOr<Csr> Buckets::Sort(Job& job) && {
  const auto sort = has_wide_ids() ? &Buckets::SortBuckets<KeyedEdge, uint64_t>
                    : keys_.empty()
                        ? &Buckets::SortBuckets<PackedEdge, uint32_t>
                        : &Buckets::SortBuckets<KeyedEdge, uint32_t>;
  const size_t buckets = starts_.size() - 1;
  const size_t parts = PartsFor(csr_.num_edges());
  std::atomic<bool> needs_ids = false;
  AG_RETURN_IF_ERROR(job.ForEach(parts, [&](size_t part) {
    AG_ASSIGN_OR_RETURN(const bool ids_are_positions,
                        (this->*sort)(buckets * part / parts,
                                      buckets * (part + 1) / parts, job));
    if (!ids_are_positions) needs_ids = true;
    return absl::OkStatus();
  }));
  if (!needs_ids || csr_.id_space.bound == 0) csr_.edge_ids = Buffer();
  return std::move(csr_);
}

}  // namespace internal

absl::StatusOr<Csr> SortRows(const Csr& csr, const TimeKeys& times, Job& job) {
  AG_RETURN_IF_ERROR(csr.CheckAll());
  const size_t parts = PartsFor(csr.num_edges());
  return BuildCsr(
      {csr.num_rows(), csr.num_columns, csr.num_edges(), csr.id_space, times},
      parts,
      [&](size_t part, auto visit) {
        csr.ForEachEdge(csr.num_rows() * part / parts,
                        csr.num_rows() * (part + 1) / parts, visit);
      },
      job);
}

uint64_t MemoryToSort(const Csr& csr, bool by_time) {
  return std::max(csr.num_rows(), csr.num_columns) * sizeof(uint64_t) +
         csr.num_edges() * (sizeof(uint16_t) + sizeof(NodeId) + csr.id_bytes() +
                            (by_time ? sizeof(int64_t) : 0));
}

absl::StatusOr<Csr> SortedByNeighbor(Csr csr) {
  if (csr.sorted) return csr;
  AG_RETURN_IF_ERROR(csr.CheckOffsets());
  const std::span<const uint64_t> offsets = csr.offsets.As<uint64_t>();
  const NodeId* neighbors = csr.neighbors.As<NodeId>().data();
  for (uint64_t row = 0; row < csr.num_rows(); ++row) {
    if (!std::is_sorted(neighbors + offsets[row],
                        neighbors + offsets[row + 1])) {
      Job job;
      return SortRows(csr, {}, job);
    }
  }
  csr.sorted = true;
  return csr;
}

absl::StatusOr<Csr> Transpose(const Csr& csr, const TimeKeys& times, Job& job) {
  AG_RETURN_IF_ERROR(csr.CheckAll());
  const size_t parts = PartsFor(csr.num_edges());
  return BuildCsr(
      {csr.num_columns, csr.num_rows(), csr.num_edges(), csr.id_space, times},
      parts,
      [&](size_t part, auto visit) {
        csr.ForEachEdge(csr.num_rows() * part / parts,
                        csr.num_rows() * (part + 1) / parts,
                        [&](NodeId row, NodeId neighbor, uint64_t id) {
                          visit(neighbor, row, id);
                        });
      },
      job);
}

}  // namespace aethergraph
