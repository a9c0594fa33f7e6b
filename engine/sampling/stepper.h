// Draws edges for any list of nodes, outside a subgraph. Walks and temporal
// neighborhoods are made of such steps, since they keep repeated nodes and need
// no local ids.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_STEPPER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_STEPPER_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/chooser.h"
#include "engine/sampling/edge_values.h"
#include "engine/sampling/frontier.h"

namespace aethergraph {

// Checks edge types that are followed in turn, starting over after the last:
// each must lead to the type of node that the next one leaves. Also checks that
// `starts` are nodes that the first one leaves.
absl::Status CheckMetapath(const Schema& schema,
                           std::span<const int64_t> edge_types,
                           Direction direction, uint64_t steps,
                           std::span<const int64_t> starts);

// Holds working memory, so only one thread at a time may use it.
class Stepper {
 public:
  // Where a step starts. The members are those of a Frontier.
  struct From {
    const Snapshot& snapshot;
    EdgeOrder order;
    std::span<const NodeId> nodes;
    std::span<const TimeRange> time_ranges = {};
    bool latest_only = false;
  };

  // Draws the nodes' edges as `plan` says.
  absl::Status Step(const From& from, const DrawPlan& plan,
                    const ReadContext& context);

  // The edges of the last step. Their owners ascend, and index its nodes.
  const ChosenEdges& chosen() const { return chosen_; }
  // Returns those edges in the form that `values()` takes.
  absl::StatusOr<std::span<RowEdge>> AsRowEdges();
  EdgeValues& values() { return values_; }

 private:
  Chooser chooser_;
  ChosenEdges chosen_;
  Scratch<RowEdge> row_edges_;
  EdgeValues values_;
  const PairSet none_excluded_ = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_STEPPER_H_
