// Tells from when on each node of a type exists, so that no negative is a node
// of the future.
//
// If nodes have the time attribute, that is the answer. If edges have it, a
// node appears with its earliest edge, of any type that has times and in either
// direction. With the edges 0>1 at time 5 and 2>0 at time 3, nodes 0 and 2
// appear at 3, node 1 at 5, and node 3 never.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_NODE_TIMES_H_
#define AETHERGRAPH_ENGINE_SAMPLING_NODE_TIMES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/base/cancel.h"
#include "engine/sampling/query.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Holds working memory, so only one thread at a time may use it.
class NodeTimes {
 public:
  // Lists the directions of the edge types with times that end at `node_type`.
  static std::vector<EdgeOrder> OrdersAt(const Schema& schema,
                                         const SamplingOptions& options,
                                         uint32_t node_type);

  // It knows no times until one of the next two methods has found some.
  NodeTimes(const Snapshot& snapshot, uint32_t node_type, Cancelled cancelled)
      : snapshot_(snapshot), node_type_(node_type), cancelled_(cancelled) {}

  // Uses the nodes' own time attribute, if the options name one.
  void UseAttribute(const SamplingOptions& options);
  // Uses the edges' time attribute, if the options name one.
  absl::Status UseEdges(const SamplingOptions& options);

  bool known() const { return column_ || from_edges(); }
  bool from_edges() const { return !sides_.empty(); }

  // Sets times[i] to the time of nodes[i], or to INT64_MAX if it never appears.
  // Requires known(). After an error, the times mean nothing.
  void Read(std::span<const NodeId> nodes, std::span<int64_t> times);
  // The first error that Read has met.
  const absl::Status& status() const { return status_; }

 private:
  // One direction of an edge type.
  struct Side {
    Adjacency edges;
    ColumnId time;
    bool sorted;  // Whether a row's first edge is its earliest.
  };

  // Lowers each of `times` to the time of its node's earliest edge on `side`.
  absl::Status LowerTo(const Side& side, std::span<const NodeId> nodes,
                       std::span<int64_t> times);

  const Snapshot& snapshot_;
  const uint32_t node_type_;
  const Cancelled cancelled_;
  std::optional<ColumnId> column_;
  std::vector<Side> sides_;
  absl::Status status_;

  Scratch<Row> rows_;
  LiveRows live_rows_;
  Scratch<uint64_t> edges_;
  Scratch<NodeId> neighbors_;
  Scratch<int64_t> edge_times_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_NODE_TIMES_H_
