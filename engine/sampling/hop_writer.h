// Writes the padded tables of one hop of a TemporalNeighborsQuery.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_HOP_WRITER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_HOP_WRITER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/delta.h"
#include "engine/graph/public_edge_ids.h"
#include "engine/sampling/batch_builder.h"

namespace aethergraph {

// The entries of a hop that are not padding, from which the next hop starts.
struct HopEntries {
  size_t size() const { return nodes.size(); }
  void Add(uint32_t place, NodeId node, int64_t time) {
    places.push_back(place);
    nodes.push_back(node);
    times.push_back(time);
  }

  std::vector<uint32_t> places;  // In the flattened tables, ascending.
  std::vector<NodeId> nodes;
  std::vector<int64_t> times;
};

// Fills the tables from their start to their end, and each entry once.
class HopWriter {
 public:
  // Adds tables of `size` entries to `batch`. Unless `reached` is null, it gets
  // the entries that are not padding.
  static absl::StatusOr<HopWriter> Add(const Snapshot& snapshot,
                                       uint32_t edge_type, size_t hop,
                                       uint64_t size, BatchBuilder& batch,
                                       HopEntries* reached);

  // Writes the RowEdges `edge_at(0)` to `edge_at(count - 1)` from `place` on,
  // and pads the entries before them.
  void Write(uint64_t place, size_t count, const auto& edge_at) {
    if (written_ < place) PadUpTo(place);
    const auto [nodes, times, ids] = tables_;
    const PublicEdgeIds& public_ids = public_ids_;
    const bool same_ids = public_ids.moved.empty() && public_ids.dropped == 0;
    // Rows are too short to repay the set-up of a vector loop.
#pragma clang loop vectorize(disable)
    for (size_t i = 0; i < count; ++i) {
      const RowEdge edge = edge_at(i);
      nodes[place + i] = edge.neighbor;
      times[place + i] = edge.time;
      ids[place + i] =
          static_cast<int64_t>(same_ids ? edge.id : public_ids.Of(edge.id));
    }
    written_ = place + count;
    for (size_t i = 0; reached_ != nullptr && i < count; ++i) {
      const RowEdge edge = edge_at(i);
      reached_->Add(place + i, edge.neighbor, edge.time);
    }
  }

  // Pads the entries from the last one written up to `place`.
  void PadUpTo(uint64_t place);

 private:
  using Tables = std::array<int64_t*, kTemporalTables.size()>;

  HopWriter(const Tables& tables, const PublicEdgeIds& public_ids,
            HopEntries* reached)
      : tables_(tables), public_ids_(public_ids), reached_(reached) {}

  Tables tables_;
  const PublicEdgeIds& public_ids_;
  HopEntries* reached_;
  uint64_t written_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_HOP_WRITER_H_
