#include "engine/import/edge_list.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "engine/base/status.h"
#include "engine/graph/edge_input.h"

namespace aethergraph {

absl::Status EdgeList::Add(const Edge& edge) {
  num_nodes_ = std::max<uint64_t>(num_nodes_,
                                  uint64_t{std::max(edge.src, edge.dst)} + 1);
  if (weighted_) AG_RETURN_IF_ERROR(weights_.Append(edge.weight));
  if (timed_) AG_RETURN_IF_ERROR(times_.Append(edge.time));
  AG_RETURN_IF_ERROR(src_.Append(edge.src));
  return dst_.Append(edge.dst);
}

absl::Status EdgeList::AddReverses() {
  for (size_t i = 0, count = size(); i < count; ++i) {
    Edge edge = (*this)[i];
    std::swap(edge.src, edge.dst);
    if (edge.src != edge.dst) AG_RETURN_IF_ERROR(Add(edge));
  }
  return absl::OkStatus();
}

absl::Status EdgeList::Dedupe() {
  // An index without times puts the copies of a pair side by side, by id.
  AG_ASSIGN_OR_RETURN(const Topology::Parts index, Index(0));
  std::vector<bool> repeated(size());
  std::pair<NodeId, NodeId> pair;
  absl::btree_set<int64_t> times;
  Topology(index).any().ForEachEdge(
      [&](NodeId row, NodeId neighbor, uint64_t id) {
        if (std::exchange(pair, {row, neighbor}) != std::pair(row, neighbor)) {
          times.clear();
        }
        repeated[id] = !times.insert(timed_ ? times_[id] : 0).second;
      });
  EdgeList kept(weighted_, timed_);
  for (size_t i = 0; i < size(); ++i) {
    if (!repeated[i]) AG_RETURN_IF_ERROR(kept.Add((*this)[i]));
  }
  *this = std::move(kept);
  return absl::OkStatus();
}

absl::StatusOr<Topology::Parts> EdgeList::Index(uint64_t min_nodes) const {
  // Each id up to the highest costs 8 bytes an index, whether or not it is
  // used.
  constexpr uint64_t kAlwaysAllowed = uint64_t{1} << 26;
  constexpr uint64_t kNodesPerEdge = 64;
  if (num_nodes_ >
      std::max({kAlwaysAllowed, size() * kNodesPerEdge, min_nodes})) {
    return OverLimit("ids run up to ", num_nodes_ - 1, " but there are only ",
                     size(), " edges; number the nodes densely from 0");
  }
  const uint64_t nodes = std::max(num_nodes_, min_nodes);
  return IndexEdges(nodes, nodes, {DType::kUInt32, {size()}, src_.buffer()},
                    {DType::kUInt32, {size()}, dst_.buffer()});
}

absl::StatusOr<StaticGraph> EdgeList::ToGraph(uint64_t min_nodes) const {
  AG_ASSIGN_OR_RETURN(Topology::Parts parts, Index(min_nodes));
  AG_ASSIGN_OR_RETURN(StaticGraph graph,
                      StaticGraph::Homogeneous(std::move(parts)));
  if (weighted_) {
    AG_RETURN_IF_ERROR(
        graph.SetAttribute(kEdges, std::string(kWeightAttribute),
                           {DType::kFloat32, {size()}, weights_.buffer()}));
  }
  if (timed_) {
    AG_RETURN_IF_ERROR(
        graph.SetAttribute(kEdges, std::string(kTimeAttribute),
                           {DType::kInt64, {size()}, times_.buffer()}));
  }
  return graph;
}

}  // namespace aethergraph
