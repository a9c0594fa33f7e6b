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

// The edges of one type that came from one block. Its arrays are writable.
struct EdgePiece {
  size_t size() const { return src.As<NodeId>().size(); }

  RowPosition position;
  // A NodeId for each edge. These are tokens until Numbering::Finish has run.
  Buffer src;
  Buffer dst;
  // One for each of EdgeList::attributes. For an attribute of varying length it
  // holds a RowSpan for each edge.
  std::vector<Buffer> columns = {};
  // The unit in which the times were read; see TimeColumn.
  int time_digits = 0;
};

// The edges of one type, before they are indexed. An edge's position in the
// list becomes its id.
struct EdgeList {
  uint64_t size() const;

  // Adds an attribute that has a row for each edge.
  void AddColumn(std::string name, const Array& values);

  // Returns a copy with each edge's source and destination swapped. Self-loops
  // are left out, since each is its own reverse.
  absl::StatusOr<EdgeList> Reversed(Slabs& slabs, Job& job) const;

  // Of the edges that have the same source, destination and time, keeps only
  // the first. The node types must already be in `graph`.
  absl::Status Dedupe(const StaticGraph& graph, Job& job);
  // Builds the indexes, and adds the edge type and its attributes to `graph`,
  // which must already have the node types.
  absl::Status AddTo(StaticGraph& graph, Indexes indexes, Job& job) &&;

  uint32_t src_type = 0;
  std::string relation = kDefaultRelation;
  uint32_t dst_type = 0;
  std::vector<AttributeInfo> attributes = {};
  std::vector<EdgePiece> pieces = {};
  std::vector<Buffer> ragged_bytes = {};  // What the pieces' RowSpans lie in.
  // If this is set, AddTo also adds the edges turned around, with the same ids
  // and attributes, as a type of this relation that live writes keep in step.
  // That needs both indexes.
  std::string mirror = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_EDGE_LIST_H_
