#include "engine/sampling/patched_rows.h"

#include "engine/base/status.h"
#include "engine/graph/weights.h"

namespace aethergraph {

using Run = PatchedRow::Run;

uint64_t FindWeighted(const PatchedRow& row, uint64_t point) {
  if (row.first > 0) point += row[0];
  const Run* const run = &row.LastRunUpTo(&Run::sum, point);
  if (run->position == Run::kNotInIndex) return run->rank - row.first;
  const std::span sums(row.index_sums + run->position,
                       run[1].rank - run->rank + 1);
  return run->rank + FindWeighted(sums, point - run->sum) - row.first;
}

absl::Status PatchedRows::Reset(size_t runs) {
  rows_.clear();
  end_of_rows_ = end_of_runs_ = 0;
  runs_.Truncate(0);
  return runs_.Resize(runs);
}

Row PatchedRows::EndRow(const Row& in_index, const uint64_t* index_sums) {
  const size_t begin = std::exchange(end_of_rows_, end_of_runs_);
  const uint64_t first =
      TaggedPosition{RowKind::kPatched, rows_.size(), 0}.Encode();
  rows_.push_back({runs_.span().subspan(begin, end_of_runs_ - begin), in_index,
                   index_sums});
  return {first, rows_.back().size() - 1};
}

absl::Status PatchedRows::Resolve(const Adjacency& index,
                                  std::span<uint64_t> positions,
                                  NodeId* neighbors) {
  not_in_index_.clear();
  hub_positions_.clear();
  hub_indexes_.clear();
  for (size_t i = 0; i < positions.size(); ++i) {
    const RowKind kind = TaggedPosition::KindOf(positions[i]);
    if (kind == RowKind::kInIndex) continue;
    if (kind == RowKind::kHub) {
      hub_indexes_.push_back(i);
      hub_positions_.push_back(std::exchange(positions[i], 0));
      continue;
    }
    const PatchedRow row = From(positions[i]);
    const Run& run = row.LastRunUpTo(&Run::rank, row.first);
    if (run.position == Run::kNotInIndex) {
      not_in_index_.emplace_back(i, &run);
      positions[i] = 0;  // The index can then take the whole block.
    } else {
      positions[i] = run.position + row.first - run.rank;
    }
  }
  if (not_in_index_.size() + hub_indexes_.size() < positions.size()) {
    AG_RETURN_IF_ERROR(index.Resolve(positions, neighbors, LiveRows()));
  }
  for (const auto& [i, run] : not_in_index_) {
    positions[i] = run->id;
    neighbors[i] = run->neighbor;
  }
  if (hub_indexes_.empty()) return absl::OkStatus();
  hub_neighbors_.resize(hub_indexes_.size());
  AG_RETURN_IF_ERROR(hubs_.Resolve(hub_positions_, hub_neighbors_.data()));
  for (size_t i = 0; i < hub_indexes_.size(); ++i) {
    positions[hub_indexes_[i]] = hub_positions_[i];
    neighbors[hub_indexes_[i]] = hub_neighbors_[i];
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
