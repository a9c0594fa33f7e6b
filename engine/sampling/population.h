#ifndef AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_
#define AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/store/snapshot.h"

namespace aethergraph {

// The nodes that one end of a negative link may be: some candidates or, without
// any, all of a type.
class Population {
 public:
  // `time` is the attribute of their type that has their times, if one does.
  Population(const Snapshot& snapshot, uint32_t node_type,
             std::optional<ColumnId> time,
             std::span<const int64_t> candidates = {})
      : snapshot_(snapshot),
        size_(candidates.empty() ? snapshot.schema().node_types[node_type].count
                                 : candidates.size()),
        time_(time),
        candidates_(candidates) {}

  uint64_t size() const { return size_; }
  NodeId operator[](uint64_t i) const {
    return candidates_.empty() ? i : candidates_[i];
  }
  bool has_candidates() const { return !candidates_.empty(); }

  bool IsLater(NodeId node, int64_t time) const;

  // Those that are no later than `time`; or nothing, if they are at least a
  // sixteenth of all, so that random tries soon find one. The first call reads
  // every time. `horizon` is the latest time that will ever be asked for.
  std::optional<std::span<const NodeId>> FewUpTo(int64_t time, int64_t horizon);

 private:
  void FindEarliest(ColumnId column, int64_t horizon);

  const Snapshot& snapshot_;
  const uint64_t size_;
  const std::optional<ColumnId> time_;
  const std::span<const int64_t> candidates_;

  bool searched_ = false;
  std::optional<int64_t> crowded_from_;  // The two below stop before this time.
  std::vector<int64_t> earliest_times_;  // Ascending.
  std::vector<NodeId> earliest_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_
