#include "engine/graph/csr.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<Row> Csr::RowOf(uint64_t node) const {
  const uint64_t begin = offsets.As<uint64_t>()[node];
  const uint64_t end = offsets.As<uint64_t>()[node + 1];
  if (begin <= end && end <= num_edges()) return Row{begin, end - begin};
  return Corrupt("the offsets of node ", node, " run from ", begin, " to ", end,
                 ", which is not a range of the ", num_edges(), " edges");
}

NodeId Csr::RowAt(uint64_t position) const {
  const std::span<const uint64_t> bounds = offsets.As<uint64_t>();
  return std::ranges::upper_bound(bounds, position) - bounds.begin() - 1;
}

absl::Status Csr::CheckOffsets() const {
  const std::span<const uint64_t> bounds = offsets.As<uint64_t>();
  if (bounds.front() != 0 || bounds.back() != num_edges()) {
    return Corrupt("the offsets run from ", bounds.front(), " to ",
                   bounds.back(), ", not from 0 to the edge count, ",
                   num_edges());
  }
  for (uint64_t node = 0; node < num_rows(); ++node) {
    if (bounds[node] > bounds[node + 1]) return RowOf(node).status();
  }
  return absl::OkStatus();
}

absl::Status Csr::CheckEntries() const {
  const std::span<const NodeId> columns = neighbors.As<NodeId>();
  for (uint64_t i = 0; i < columns.size(); ++i) {
    if (columns[i] >= num_columns || !id_space.Contains(EdgeId(i))) {
      return BadEntry(i);
    }
  }
  return absl::OkStatus();
}

absl::Status Csr::CheckAll() const {
  AG_RETURN_IF_ERROR(CheckOffsets());
  return CheckEntries();
}

absl::Status Csr::BadEntry(uint64_t position) const {
  const NodeId neighbor = neighbors.As<NodeId>()[position];
  if (neighbor >= num_columns) {
    return Corrupt("neighbor ", neighbor, " at position ", position,
                   " is out of range: there are ", num_columns, " nodes");
  }
  return Corrupt("edge id ", EdgeId(position), " at position ", position,
                 " is out of range: ids are below ", id_space.bound);
}

bool Csr::IsSymmetric() const {
  uint64_t balance = 0;
  ForEachEdge([&](uint64_t row, uint64_t neighbor, uint64_t /*id*/) {
    balance += Scramble(row << 32 | neighbor) - Scramble(neighbor << 32 | row);
  });
  return balance == 0;
}

const Csr& EmptyCsr() {
  static constexpr uint64_t kOffsets[] = {0};
  static const absl::NoDestructor<Csr> empty(
      Csr{.offsets = Buffer::Borrow<uint64_t>(kOffsets), .sorted = true});
  return *empty;
}

}  // namespace aethergraph
