#include "engine/graph/reversed_delta.h"

#include <algorithm>
#include <vector>

#include "engine/base/status.h"
#include "engine/graph/delta_writer.h"
#include "engine/graph/edge_scan.h"
#include "engine/memory/process_budget.h"

namespace aethergraph {
namespace {

// The memory and the job are consulted once for this many rows or changes.
constexpr size_t kStep = 1 << 15;

// Sorts the changes into the order that DeltaWriter needs, and passes them to
// `apply` a step at a time.
absl::Status ApplySorted(std::vector<EdgeChange>& changes, Job& job,
                         const auto& apply) {
  std::ranges::sort(changes);
  for (std::span<const EdgeChange> left = changes; !left.empty();) {
    const size_t count = std::min(left.size(), kStep);
    AG_RETURN_IF_ERROR(job.Advance(count));
    AG_RETURN_IF_ERROR(apply(left.first(count)));
    left = left.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ReversedDelta> ReversedDelta::Of(
    const Adjacency& kept, uint64_t num_rows, const Csr& base,
    std::span<const int64_t> base_times, Job& job) {
  const uint64_t first_id = base.id_space.bound;
  std::vector<EdgeChange> deleted;
  std::vector<uint64_t> deleted_ids;
  std::vector<int64_t> deleted_times;
  // The index of a numbered edge is its serial number.
  std::vector<EdgeChange> numbered;
  std::vector<EdgeChange> bare;
  std::vector<int64_t> inserted_times;
  // This covers a change's leaf in a tree, and the growth of the lists.
  constexpr uint64_t kBytesPerChange = 128;
  const auto check_room = [&] {
    const uint64_t changes = deleted.size() + numbered.size() + bare.size();
    return CheckRoomToRead(kHugePage + changes * kBytesPerChange);
  };
  const auto list_changes = [&](NodeId node, const LiveRow& row) {
    kept.ForEachDeleted(row, [&](uint32_t, const RowEdge& edge) {
      deleted.emplace_back(edge.neighbor, node, deleted.size());
      deleted_ids.push_back(edge.id);
      deleted_times.push_back(edge.id < base_times.size() ? base_times[edge.id]
                                                          : 0);
    });
    kept.ForEachInserted(row, [&](uint32_t, const RowEdge& edge) {
      if (edge.id == kNoEdgeId) {
        bare.emplace_back(edge.neighbor, node, 0);
        return;
      }
      const uint64_t serial = edge.id - first_id;
      numbered.emplace_back(edge.neighbor, node, serial);
      if (serial >= inserted_times.size()) inserted_times.resize(serial + 1);
      inserted_times[serial] = edge.time;
    });
    if (node % kStep != 0) return absl::OkStatus();
    AG_RETURN_IF_ERROR(job.Advance(kStep));
    return check_room();
  };
  AG_RETURN_IF_ERROR(ForEachRow(kept, AllNodes(num_rows), list_changes));
  AG_RETURN_IF_ERROR(check_room());

  ReversedDelta result = {.arena = std::make_unique<Arena>()};
  const auto ignore = [](NodeId, NodeId, uint64_t, int64_t) {};
  DeltaWriter writer(base, base_times, result.delta, kept.kind(), *result.arena,
                     ignore);
  // Deletes come first, because a pair may have been inserted again. A
  // symmetric base gives an edge another id and time in each direction.
  AG_RETURN_IF_ERROR(ApplySorted(deleted, job, [&](auto some) {
    return writer.DeleteOne(some, deleted_ids, deleted_times,
                            /*any_time=*/true);
  }));
  AG_RETURN_IF_ERROR(ApplySorted(numbered, job, [&](auto some) {
    return writer.Insert(some, first_id, inserted_times);
  }));
  AG_RETURN_IF_ERROR(ApplySorted(bare, job, [&](auto some) {
    return writer.Insert(some, kNoEdgeId, {});
  }));
  return result;
}

}  // namespace aethergraph
