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

// A graph's node types, edge types and attribute columns, with no delta. A copy
// is cheap and shares the arrays, which are never modified. Every method keeps
// the schema consistent with the data.
class StaticGraph {
 public:
  // Returns a graph of one node type and one edge type, with the default names.
  static absl::StatusOr<StaticGraph> Homogeneous(Topology::Parts edges);

  // Says which rows the graph holds. Its nodes must have no attributes yet.
  void set_shard(Shard shard) { schema_.shard = shard; }

  absl::Status AddNodeType(std::string name, uint64_t count);
  absl::Status AddEdgeType(uint32_t src, std::string relation, uint32_t dst,
                           Topology::Parts edges);

  // Adds or replaces an attribute. `values` has a row for each node, or for
  // each public edge id. Setting an edge type's `time` sorts its CSR rows
  // again. The rows of deleted nodes become zero.
  absl::Status SetAttribute(TypeId type, const std::string& name,
                            const Array& values);

  // Like SetAttribute, for a column that was stored with the topology. `values`
  // has a row for each of the engine's own ids, or for those of the shard, and
  // the CSR rows must be in the right order already.
  absl::Status RestoreAttribute(TypeId type, std::string name, Array values);

  // Sets a node type's external ids. Nodes past the end of the map have none.
  absl::Status SetIdMap(uint32_t node_type, IdMap map);

  // Marks nodes as deleted; see deleted_nodes. The caller has removed their
  // edges, attributes and external ids.
  absl::Status SetDeletedNodes(uint32_t node_type, Buffer bitmap);

  // Gives each edge type the mirror that it has in `schema`.
  absl::Status CopyMirrors(const Schema& schema);

  // Sorts the untimed rows that `indexes` will read by neighbor, as a
  // checkpoint would.
  absl::Status SortByNeighbor(Indexes indexes);

  const Schema& schema() const { return schema_; }
  const Topology& topology(uint32_t edge_type) const {
    return *topologies_[edge_type];
  }
  const Array& column(TypeId type, size_t attribute) const {
    return columns_.at(type)[attribute];
  }

  // Requires that the schema gives the node type external ids.
  const IdMap& id_map(uint32_t node_type) const {
    return id_maps_.at(node_type);
  }

  // Returns a bitmap in which node v is bit v % 8 of byte v / 8. Nodes past its
  // end are not deleted.
  Buffer deleted_nodes(uint32_t node_type) const;

  // Whether any column has a RowReader.
  bool on_disk() const;

  // Defer registers a validation of the graph's files that was skipped to open
  // them quickly. RunDeferredChecks runs them all. It is called before the
  // graph is saved, so that damaged data never gets a fresh checksum.
  using Check = std::function<absl::Status()>;
  void DeferCheck(Check check) { deferred_.push_back(std::move(check)); }
  absl::Status RunDeferredChecks() const;

  // Returns the total size of the indexes, columns and id maps.
  uint64_t bytes() const;

 private:
  // Checks that `values` has a row for each public id, and then does what
  // PublicEdgeIds::KeptRowsOf does.
  absl::StatusOr<Array> WithoutDroppedRows(TypeId type,
                                           const Array& values) const;
  absl::Status SortByTime(uint32_t edge_type, const Array& times);

  Schema schema_;
  std::vector<std::shared_ptr<const Topology>> topologies_;
  std::map<TypeId, std::vector<Array>> columns_;  // In the schema's order.
  std::map<uint32_t, IdMap> id_maps_;
  std::map<uint32_t, Buffer> deleted_nodes_;
  std::vector<Check> deferred_;
};

// The node type and the edge type of a homogeneous graph.
inline constexpr TypeId kNodes = {Kind::kNode, 0};
inline constexpr TypeId kEdges = {Kind::kEdge, 0};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_GRAPH_STATIC_GRAPH_H_
