#ifndef AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_
#define AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/sampling/node_times.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// The nodes that one end of a negative link is drawn from: a list of candidates
// or, if that is empty, all the nodes of a type.
class Population {
 public:
  // `times` must outlive the population.
  Population(const Snapshot& snapshot, uint32_t node_type, NodeTimes& times,
             std::span<const int64_t> candidates = {})
      : directory_(snapshot.nodes(node_type)),
        size_(candidates.empty() ? snapshot.schema().node_types[node_type].count
                                 : candidates.size()),
        times_(times),
        candidates_(candidates) {}

  uint64_t size() const { return size_; }
  NodeId operator[](uint64_t i) const {
    return candidates_.empty() ? i : candidates_[i];
  }
  bool has_candidates() const { return !candidates_.empty(); }

  // Whether the node exists at `time`: it has not been deleted, and its own
  // time, if nodes have any, is no later.
  bool ExistsAt(NodeId node, int64_t time);

  // Whether more calls of ExistsAt are likely to cost less than the first call
  // of ListIfFewUpTo. That is so until they have cost about as much.
  bool ListingCanWait() const {
    return times_.from_edges() && !searched_ && lookups_ < size_ / 8;
  }

  // Returns the nodes that exist at `time`, if they are few. Returns
  // nothing if they are more than a sixteenth of the population, or if nodes
  // have no times, because random tries then soon find one. The first call
  // reads the time of every node. `max_time` is the latest `time` that any call
  // will pass.
  std::optional<std::span<const NodeId>> ListIfFewUpTo(int64_t time,
                                                       int64_t max_time);

 private:
  // Fills earliest_ with the nodes up to `max_time`, or with the earliest
  // sixteenth of the population if those are more.
  void FindEarliest(int64_t max_time);

  const NodeDirectory& directory_;
  const uint64_t size_;
  NodeTimes& times_;
  const std::span<const int64_t> candidates_;

  uint64_t lookups_ = 0;   // The number of calls of ExistsAt.
  bool searched_ = false;  // Whether FindEarliest has run.
  // If set, earliest_ is complete only for times before this one.
  std::optional<int64_t> cutoff_time_;
  std::vector<int64_t> earliest_times_;  // The times of earliest_.
  std::vector<NodeId> earliest_;         // The earliest nodes, sorted by time.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_POPULATION_H_
