#ifndef AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_H_
#define AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/scratch.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

struct Edge {
  NodeId src = 0;
  NodeId dst = 0;
  float weight = 0;
  int64_t time = 0;
};

// Edges in the order that they were read, which becomes their ids.
class EdgeList {
 public:
  EdgeList() = default;
  EdgeList(bool weighted, bool timed) : weighted_(weighted), timed_(timed) {}

  absl::Status Add(const Edge& edge);

  // Appends the reverse of each edge that is not a loop.
  absl::Status AddReverses();

  // Keeps the first of the edges that have the same ends and time.
  absl::Status Dedupe();

  // It has `min_nodes` nodes, or more if the ids need it.
  absl::StatusOr<StaticGraph> ToGraph(uint64_t min_nodes = 0) const;

  uint64_t size() const { return src_.size(); }

 private:
  absl::StatusOr<Topology::Parts> Index(uint64_t min_nodes) const;

  Edge operator[](size_t i) const {
    return {src_[i], dst_[i], weighted_ ? weights_[i] : 0,
            timed_ ? times_[i] : 0};
  }

  bool weighted_ = false;
  bool timed_ = false;
  uint64_t num_nodes_ = 0;  // The highest id plus one.
  Scratch<NodeId> src_;
  Scratch<NodeId> dst_;
  Scratch<float> weights_;
  Scratch<int64_t> times_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_H_
