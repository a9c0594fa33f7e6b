#include "engine/sampling/assembly.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/sampling/bidirectional.h"

namespace aethergraph {

template <class Id>
absl::Status Assembler::WriteAttributes(TypeId type, std::span<const Id> ids) {
  for (size_t i = 0; i < schema_[type].attributes.size(); ++i) {
    const AttributeInfo& attribute = schema_[type].attributes[i];
    if (!options_.Gathers(attribute)) continue;
    const bool has_rows = options_.Includes(schema_, type, attribute);
    AG_RETURN_IF_ERROR(
        batch_.AddAttribute(type, i, has_rows ? ids : ids.first(0)));
  }
  return absl::OkStatus();
}

absl::Status Assembler::WriteEdges(uint32_t edge_type, ReplySize& reply_size) {
  const TypeId type = {Kind::kEdge, edge_type};
  const SampledSubgraph::Edges& edges = subgraph_.edges[edge_type];
  const std::optional<uint32_t> reverse_type =
      options_.subgraph == Subgraph::kBidirectional
          ? schema_.ReverseOf(edge_type)
          : std::nullopt;
  ChosenEdges merged;
  if (reverse_type) {
    const ChosenEdges& reverse = subgraph_.edges[*reverse_type].chosen;
    const uint32_t owner_type =
        schema_.edge_types[edge_type].row_type(options_.direction);
    AG_RETURN_IF_ERROR(reply_size.Add(type, reverse.size()));
    AG_ASSIGN_OR_RETURN(
        merged, WithReverses(edges.chosen, reverse,
                             subgraph_.nodes[owner_type].ids.nodes().size()));
  } else if (options_.subgraph != Subgraph::kInduced) {
    AG_RETURN_IF_ERROR(
        batch_.AddIds<uint64_t>(type, kHopCounts, {edges.hop_counts}));
  }
  const ChosenEdges& chosen = reverse_type ? merged : edges.chosen;
  std::span<const uint32_t> src = chosen.neighbors.span();
  std::span<const uint32_t> dst = chosen.owners.span();
  if (options_.direction == Direction::kOut) std::swap(src, dst);
  AG_RETURN_IF_ERROR(
      batch_.AddIds(type, kEdgeIndex, {src, dst}, options_.narrow_ids));
  if (options_.blocks) {
    AG_RETURN_IF_ERROR(WriteBlockArrays(edge_type, reply_size));
  }
  // Edges merged in from another type have no ids or attributes in this one.
  if (reverse_type.value_or(edge_type) != edge_type) return absl::OkStatus();
  AG_RETURN_IF_ERROR(WriteEdgeIds(type, chosen.ids.span()));
  return WriteAttributes<uint64_t>(type, chosen.ids.span());
}

absl::Status Assembler::WriteBlockArrays(uint32_t edge_type,
                                         ReplySize& reply_size) {
  const TypeId type = {Kind::kEdge, edge_type};
  const std::span<const uint32_t> owners =
      subgraph_.edges[edge_type].chosen.owners.span();
  // The nodes of the last hop have drawn no edges.
  const uint64_t rows =
      subgraph_
          .nodes[schema_.edge_types[edge_type].row_type(options_.direction)]
          .frontier_begin;
  AG_RETURN_IF_ERROR(reply_size.AddBytes((rows + 1) * sizeof(int64_t) +
                                         owners.size() * sizeof(float)));
  // The owners ascend, so the last edge of each leaves the end of its row.
  std::vector<uint32_t> ends(rows + 1);
  for (uint32_t i = 0; i < owners.size(); ++i) ends[owners[i] + 1] = i + 1;
  std::inclusive_scan(ends.begin(), ends.end(), ends.begin(), std::ranges::max);
  AG_RETURN_IF_ERROR(batch_.AddIds<uint32_t>(type, kBlockOffsets, {ends}));
  AG_ASSIGN_OR_RETURN(
      const Buffer ones,
      batch_.Add(type, kBlockValues, DType::kFloat32, {owners.size()}));
  std::ranges::fill(ones.As<float>(), 1);
  return absl::OkStatus();
}

absl::Status Assembler::WriteEdgeIds(TypeId type,
                                     std::span<const uint64_t> ids) {
  const PublicEdgeIds& public_ids = snapshot_.public_ids(type.index);
  const uint64_t bound = schema_.PublicIdBound(type);
  const bool narrow = options_.narrow_ids && bound <= INT32_MAX;
  if (public_ids.dropped == 0) {
    return batch_.AddIds(type, kEdgeIds, {ids}, narrow);
  }
  AG_ASSIGN_OR_RETURN(
      const Buffer out,
      batch_.Add(type, kEdgeIds, narrow ? DType::kInt32 : DType::kInt64,
                 {ids.size()}));
  const auto write = [&](auto slots) {
    for (size_t i = 0; i < ids.size(); ++i) {
      const uint64_t id = public_ids.Of(ids[i]);
      if (id >= bound && id != kNoEdgeId) {
        return Corrupt("edge id ", id, " is out of range");
      }
      slots[i] = id;
    }
    return absl::OkStatus();
  };
  return narrow ? write(out.As<uint32_t>()) : write(out.As<uint64_t>());
}

absl::Status Assembler::WriteNodes(uint32_t node_type,
                                   Scratch<uint32_t>& scratch) {
  const TypeId type = {Kind::kNode, node_type};
  const SampledSubgraph::Nodes& nodes = subgraph_.nodes[node_type];
  AG_RETURN_IF_ERROR(
      batch_.AddIds<uint64_t>(type, kHopCounts, {nodes.hop_counts}));
  if (options_.has_trees()) {
    std::span<const uint32_t> trees = nodes.ids.trees();
    if (options_.links) {
      // Each end of a link or a negative has a tree of its own, but the batch
      // reports the link that the tree belongs to, as PyG does.
      AG_RETURN_IF_ERROR(scratch.Resize(trees.size()));
      std::ranges::transform(
          trees, scratch.data(),
          [links = static_cast<uint32_t>(query_.seeds.size())](uint32_t tree) {
            return tree % links;
          });
      trees = scratch.span();
    }
    AG_RETURN_IF_ERROR(batch_.AddIds(type, kTrees, {trees}));
  }
  const bool narrow = options_.narrow_ids && schema_[type].count <= INT32_MAX;
  AG_RETURN_IF_ERROR(
      batch_.AddIds(type, kNodeIds, {nodes.ids.nodes()}, narrow));
  return WriteAttributes(type, nodes.ids.nodes());
}

absl::Status Assembler::WriteLinks(const LinkEnds& ends) {
  const TypeId type = options_.input_type();
  AG_RETURN_IF_ERROR(batch_.AddIds<uint32_t>(type, kLinkSources, {ends[0]}));
  return batch_.AddIds<uint32_t>(type, kLinkDestinations, {ends[1]});
}

}  // namespace aethergraph
