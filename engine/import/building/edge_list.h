#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_LIST_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_LIST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/import/building/slabs.h"
#include "engine/import/text/table.h"
#include "engine/threads/job.h"

namespace aethergraph {

// The edges of one type that one block had. Its arrays are writable.
struct EdgePiece {
  size_t size() const { return src.As<NodeId>().size(); }

  Position position;
  Buffer src;  // NodeId
  Buffer dst;
  std::vector<Buffer> columns = {};  // In the order of the list's attributes.
  int time_digits = 0;               // See TimeColumn.
};

// The edges of one type, in the order that becomes their ids.
struct EdgeList {
  uint64_t size() const;

  // Adds an attribute that has a row for each edge.
  void AddColumn(std::string name, const Array& values);

  // A copy with each edge turned around. Loops are left out, if the ends have
  // one type.
  absl::StatusOr<EdgeList> Reversed(Slabs& slabs, Job& job) const;

  // These two need the node types to be in `graph`. The first keeps the first
  // of the edges that have the same ends and time.
  absl::Status Dedupe(const StaticGraph& graph, Job& job);
  absl::Status AddTo(StaticGraph& graph, Indexes indexes, Job& job) &&;

  uint32_t src_type = 0;
  std::string relation = kDefaultRelation;
  uint32_t dst_type = 0;
  std::vector<AttributeInfo> attributes = {};
  std::vector<EdgePiece> pieces = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_LIST_H_
