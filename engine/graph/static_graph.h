#ifndef AETHERGRAPH_ENGINE_GRAPH_STATIC_GRAPH_H_
#define AETHERGRAPH_ENGINE_GRAPH_STATIC_GRAPH_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/id_map.h"
#include "engine/graph/schema.h"
#include "engine/graph/topology.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Typed nodes, edges and attribute columns. A copy is cheap and shares the
// data, which is never modified. Every change keeps the schema true to the
// data.
class StaticGraph {
 public:
  // One node type and one edge type, under the default names.
  static absl::StatusOr<StaticGraph> Homogeneous(Topology::Parts edges);

  absl::Status AddNodeType(std::string name, uint64_t count);
  absl::Status AddEdgeType(uint32_t src, std::string relation, uint32_t dst,
                           Topology::Parts edges);

  // Adds or replaces a column. It has a row for each node, or for each public
  // edge id. Setting an edge type's times sorts its rows by them.
  absl::Status SetAttribute(TypeId type, std::string name, const Array& values);

  // As SetAttribute, for a column that was stored with the topology, whose
  // rows are in order already.
  absl::Status RestoreAttribute(TypeId type, std::string name, Array values);

  // Nodes past the end of the map have no external ids.
  absl::Status SetIdMap(uint32_t node_type, IdMap map);

  const Schema& schema() const { return schema_; }
  const Topology& topology(uint32_t edge_type) const {
    return *topologies_[edge_type];
  }
  const Array& column(TypeId type, size_t attribute) const {
    return columns_.at(type)[attribute];
  }

  // Only where the schema says that there are external ids.
  const IdMap& id_map(uint32_t node_type) const {
    return id_maps_.at(node_type);
  }

  // Whether any column has a RowReader.
  bool on_disk() const;

  // Checks of the graph's files that opening it left out. They are made before
  // it is saved, so that a fresh checksum never vouches for damaged data.
  using Check = std::function<absl::Status()>;
  void Defer(Check check) { deferred_.push_back(std::move(check)); }
  absl::Status RunDeferredChecks() const;

  // Of the indexes, columns and id maps.
  uint64_t bytes() const;

 private:
  absl::StatusOr<Array> WithoutDroppedRows(TypeId type,
                                           const Array& values) const;
  absl::Status SortByTime(uint32_t edge_type, const Array& times);

  Schema schema_;
  std::vector<std::shared_ptr<const Topology>> topologies_;
  std::map<TypeId, std::vector<Array>> columns_;  // In the schema's order.
  std::map<uint32_t, IdMap> id_maps_;
  std::vector<Check> deferred_;
};

inline constexpr TypeId kNodes = {Kind::kNode, 0};
inline constexpr TypeId kEdges = {Kind::kEdge, 0};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_STATIC_GRAPH_H_
