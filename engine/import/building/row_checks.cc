#include "engine/import/building/row_checks.h"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

using Doubts = AttributeRows::Doubts;

// Returns the arrays of edges' ends that are of the nodes' type.
std::vector<std::span<const NodeId>> EndsOf(const LinkedNodes& nodes) {
  std::vector<std::span<const NodeId>> ends;
  for (const EdgeList& list : nodes.lists) {
    for (const EdgePiece& piece : list.pieces) {
      if (list.src_type == nodes.type) ends.push_back(piece.src.As<NodeId>());
      if (list.dst_type == nodes.type) ends.push_back(piece.dst.As<NodeId>());
    }
  }
  return ends;
}

bool HasEdge(const LinkedNodes& nodes, NodeId node) {
  return std::ranges::any_of(EndsOf(nodes), [&](std::span<const NodeId> ends) {
    return std::ranges::contains(ends, node);
  });
}

// Reports the rows whose ids no edge names.
absl::Status CheckIds(AttributeRows& rows, const LinkedNodes& nodes) {
  AG_ASSIGN_OR_RETURN(const Buffer buffer,
                      AllocateFor<bool>(nodes.count, Access::kRandom));
  const std::span<bool> linked = buffer.As<bool>();
  for (const std::span<const NodeId> ends : EndsOf(nodes)) {
    for (const NodeId node : ends) linked[node] = true;
  }
  // A totals row comes last, so the note names the last few.
  constexpr size_t kNamed = 5;
  std::deque<NodeId> last;
  uint64_t unlinked = 0;
  for (const AttributeRows::Piece& piece : rows.pieces) {
    for (const NodeId node : piece.nodes.As<NodeId>()) {
      if (linked[node]) continue;
      last.push_back(node);
      if (++unlinked > kNamed) last.pop_front();
    }
  }
  if (rows.doubts == Doubts::kRefuse && 2 * unlinked > rows.rows()) {
    return Invalid(rows.table.name,
                   ": the first column may hold ids, but the edges name few of "
                   "them; pass --id-column 1 or --id-column none");
  }
  if (unlinked == 0 || nodes.map.size() == 0) return absl::OkStatus();
  std::vector<std::string> ids;
  ids.reserve(last.size());
  for (const NodeId node : last) ids.push_back(nodes.map.TextOf(node));
  rows.table.notes.push_back(absl::StrCat(
      "no edge names the ids of ", unlinked, " of its ", rows.rows(),
      " rows, which became nodes without edges",
      unlinked > kNamed ? "; the last are " : ": ", QuoteSome(ids)));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAgainstEdges(AttributeRows& rows, const LinkedNodes& nodes,
                               bool first_id_is_known) {
  if (rows.doubts == Doubts::kIgnore) return absl::OkStatus();
  if (rows.has_ids) {
    return nodes.map.size() > 0 || rows.doubts == Doubts::kRefuse
               ? CheckIds(rows, nodes)
               : absl::OkStatus();
  }
  if (!first_id_is_known && HasEdge(nodes, 1) && !HasEdge(nodes, 0)) {
    rows.table.notes.emplace_back(
        "its first row went to node 0, which no edge names; if ids count from "
        "1, pass --first-id 1");
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
