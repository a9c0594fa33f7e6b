#include "engine/graph/adjacency.h"

#include <algorithm>

#include "engine/base/memory.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kAhead = 64;

// Sets out[i] to table[indexes[i]]; the two may be one array. Returns the first
// i whose value is not below `bound`, or the count.
template <class Value, class Out>
size_t Fetch(const Value* table, std::span<const uint64_t> indexes,
             uint64_t bound, Out* out) {
  const size_t count = indexes.size();
  for (size_t i = 0; i < std::min(kAhead, count); ++i)
    Prefetch(table + indexes[i]);
  for (size_t i = 0; i < count; ++i) {
    if (i + kAhead < count) Prefetch(table + indexes[i + kAhead]);
    const Value value = table[indexes[i]];
    if (value >= bound) [[unlikely]]
      return i;
    out[i] = value;
  }
  return count;
}

}  // namespace

absl::Status Adjacency::Locate(std::span<const NodeId> nodes, Row* rows) const {
  const uint64_t* offsets = base_->offsets.As<uint64_t>().data();
  const uint64_t num_edges = base_->num_edges();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i + kAhead < nodes.size()) {
      Prefetch(offsets + nodes[i + kAhead]);
      Prefetch(offsets + nodes[i + kAhead] + 1);
    }
    const uint64_t* bounds = offsets + nodes[i];
    if (bounds[0] > bounds[1] || bounds[1] > num_edges) [[unlikely]] {
      return base_->RowOf(nodes[i]).status();
    }
    rows[i] = {bounds[0], bounds[1] - bounds[0]};
  }
  return absl::OkStatus();
}

absl::Status Adjacency::Resolve(std::span<uint64_t> positions,
                                NodeId* neighbors) const {
  const Csr& csr = *base_;
  size_t done = Fetch(csr.neighbors.As<NodeId>().data(), positions,
                      csr.num_columns, neighbors);
  if (done == positions.size() && !csr.edge_ids.empty()) {
    done = Csr::EdgeIdBytes(csr.num_edges()) == 4
               ? Fetch(csr.edge_ids.As<uint32_t>().data(), positions,
                       csr.num_edges(), positions.data())
               : Fetch(csr.edge_ids.As<uint64_t>().data(), positions,
                       csr.num_edges(), positions.data());
  }
  return done == positions.size() ? absl::OkStatus()
                                  : csr.BadEntry(positions[done]);
}

absl::StatusOr<bool> Adjacency::Contains(NodeId node, NodeId neighbor) const {
  AG_ASSIGN_OR_RETURN(const Row row, base_->RowOf(node));
  const auto neighbors =
      base_->neighbors.As<NodeId>().subspan(row.first, row.degree);
  return base_->sorted ? std::ranges::binary_search(neighbors, neighbor)
                       : std::ranges::contains(neighbors, neighbor);
}

}  // namespace aethergraph
