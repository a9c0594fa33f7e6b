#include "engine/reorder/undirected_view.h"

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<UndirectedView> UndirectedView::Of(const StaticGraph& graph) {
  const Schema& schema = graph.schema();
  UndirectedView view;
  for (const TypeInfo& type : schema.node_types) {
    if (view.num_nodes() + type.count >= UINT32_MAX) {
      return OverLimit("reordering takes fewer than 2^32 - 1 nodes in all");
    }
    view.first_ids_.push_back(view.num_nodes() + type.count);
  }
  view.indexes_.resize(schema.node_types.size());
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    const EdgeTypeInfo& info = schema.edge_types[type];
    const Topology& topology = graph.topology(type);
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      AG_ASSIGN_OR_RETURN(const Csr* csr, topology.Index(direction));
      AG_RETURN_IF_ERROR(csr->CheckAll());
      view.indexes_[info.row_type(direction)].push_back(
          {csr->offsets.As<uint64_t>().data(),
           csr->neighbors.As<NodeId>().data(),
           view.first(info.neighbor_type(direction)),
           topology.symmetric() ? 2U : 1U});
      if (topology.symmetric()) break;
    }
  }
  return view;
}

}  // namespace aethergraph
