#include "engine/sampling/patch_cache.h"

namespace aethergraph {

void PatchCache::StartBlock(uint64_t epoch) {
  if (std::exchange(epoch_, epoch) == epoch) return;
  entries_.clear();
  runs_ = 0;
}

const PatchedRow* PatchCache::Find(const DerivedIndex& index,
                                   NodeId node) const {
  const auto found = entries_.find({node, index.stale.get()});
  return found == entries_.end() ? nullptr : &found->second.row;
}

void PatchCache::Offer(const DerivedIndex& index, NodeId node,
                       const PatchedRow& row) {
  if (row.runs.size() < kMinRuns || runs_ + row.runs.size() > kMaxRuns) return;
  Entry entry = {index.stale, {row.runs.begin(), row.runs.end()}, row};
  entry.row.runs = entry.runs;  // Moving the entry does not move the runs.
  if (entries_.try_emplace({node, index.stale.get()}, std::move(entry))
          .second) {
    runs_ += row.runs.size();
  }
}

}  // namespace aethergraph
