#include "engine/sampling/uniform_walks.h"

#include <algorithm>
#include <array>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// What one loop prefetches for this many walks is still in the first-level
// cache for the next. The random numbers depend on it.
constexpr size_t kWalksInBlock = 128;

// A block of walks that take each step together.
class Block {
 public:
  // Starts the walks, which are the rows of `out`, of `width` entries each.
  void Start(std::span<const int64_t> starts, uint64_t width, int64_t* out) {
    std::fill_n(out, starts.size() * width, -1);
    count_ = starts.size();
    for (size_t i = 0; i < count_; ++i) {
      walks_[i] = out + i * width;
      *walks_[i] = nodes_[i] = static_cast<NodeId>(starts[i]);
    }
  }

  bool ended() const { return count_ == 0; }

  // Writes entry `step` of each walk, and drops the walks at a dead end.
  absl::Status Step(const Adjacency& edges, uint64_t step, Random random) {
    if (edges.changed()) return StepInLiveGraph(edges, step, random);
    AG_RETURN_IF_ERROR(DrawPositions(edges.base(), random));
    return Move(edges.base(), step);
  }

 private:
  absl::Status DrawPositions(const Csr& csr, Random random) {
    const uint64_t* const offsets = csr.offsets.As<uint64_t>().data();
    const NodeId* const neighbors = csr.neighbors.As<NodeId>().data();
    const uint64_t num_rows = csr.num_rows();
    const uint64_t num_edges = csr.num_edges();
    size_t kept = 0;
    for (size_t i = 0, count = count_; i < count; ++i) {
      const uint64_t node = nodes_[i];
      if (node >= num_rows) continue;
      const uint64_t first = offsets[node];
      const uint64_t end = offsets[node + 1];
      if (first > end || end > num_edges) [[unlikely]] {
        return csr.RowOf(node).status();
      }
      if (first == end) continue;
      const uint64_t position = first + random.Below(end - first);
      Prefetch(neighbors + position);
      positions_[kept] = position;
      walks_[kept++] = walks_[i];
    }
    count_ = kept;
    return absl::OkStatus();
  }

  absl::Status Move(const Csr& csr, uint64_t step) {
    const uint64_t* const offsets = csr.offsets.As<uint64_t>().data();
    const NodeId* const neighbors = csr.neighbors.As<NodeId>().data();
    const uint64_t num_columns = csr.num_columns;
    for (size_t i = 0, count = count_; i < count; ++i) {
      const NodeId node = neighbors[positions_[i]];
      if (node >= num_columns) [[unlikely]] {
        return csr.BadEntry(positions_[i]);
      }
      Prefetch(offsets + node);
      Prefetch(offsets + node + 1);
      walks_[i][step] = nodes_[i] = node;
    }
    return absl::OkStatus();
  }

  // Takes the steps that the two above would take after a checkpoint.
  absl::Status StepInLiveGraph(const Adjacency& edges, uint64_t step,
                               Random random) {
    AG_RETURN_IF_ERROR(
        edges.Locate({nodes_.data(), count_}, rows_.data(), live_));
    size_t kept = 0;
    for (size_t i = 0; i < count_; ++i) {
      if (rows_[i].degree == 0) continue;
      positions_[kept] = rows_[i].first + random.Below(rows_[i].degree);
      walks_[kept++] = walks_[i];
    }
    count_ = kept;
    AG_RETURN_IF_ERROR(
        edges.Resolve({positions_.data(), count_}, nodes_.data(), live_));
    for (size_t i = 0; i < count_; ++i) walks_[i][step] = nodes_[i];
    return absl::OkStatus();
  }

  // The first count_ entries of each array belong to the walks that go on.
  size_t count_ = 0;
  std::array<int64_t*, kWalksInBlock> walks_;
  std::array<NodeId, kWalksInBlock> nodes_;
  std::array<uint64_t, kWalksInBlock> positions_;
  std::array<Row, kWalksInBlock> rows_;
  LiveRows live_;
};

}  // namespace

absl::Status WalkUniformly(std::span<const Adjacency> path,
                           std::span<const int64_t> starts, uint32_t length,
                           uint64_t random_seed, Cancelled cancelled,
                           std::span<int64_t> out) {
  const uint64_t width = uint64_t{length} + 1;
  Block block;
  for (size_t first = 0; first < starts.size(); first += kWalksInBlock) {
    block.Start(
        starts.subspan(first, std::min(kWalksInBlock, starts.size() - first)),
        width, &out[first * width]);
    for (uint64_t step = 0; step < length && !block.ended(); ++step) {
      AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
      AG_RETURN_IF_ERROR(
          block.Step(path[step % path.size()], step + 1,
                     Random(Substream(random_seed, first, step))));
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
