#include "engine/sampling/subgraph_builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "engine/base/status.h"
#include "engine/sampling/assembly.h"
#include "engine/sampling/seeding.h"

namespace aethergraph {

SubgraphBuilder::SubgraphBuilder(const Snapshot& snapshot,
                                 const SampleQuery& query,
                                 const ReadContext& context, Memory& memory)
    : snapshot_(snapshot),
      schema_(snapshot.schema()),
      query_(query),
      options_(*query.options),
      context_(context),
      memory_(memory),
      reply_size_(schema_, options_, context),
      batch_(snapshot, context) {}

absl::Status SubgraphBuilder::Start() {
  AG_RETURN_IF_ERROR(query_.Check(schema_));
  AG_ASSIGN_OR_RETURN(link_ends_, SeedSubgraph(snapshot_, query_, context_,
                                               reply_size_, memory_.subgraph));
  return absl::OkStatus();
}

absl::Status SubgraphBuilder::AddEdges(uint32_t edge_type, ChooseEdges choose) {
  hop_has_begun_ = true;
  const SampledSubgraph::Nodes& owners = OwnersOf(edge_type);
  const ChosenEdges& edges = memory_.subgraph.edges[edge_type].chosen;
  const size_t begin = edges.size();
  AG_RETURN_IF_ERROR(Choose(options_.OrderOf(schema_, edge_type),
                            owners.frontier_begin, owners.hop_counts.back(),
                            choose));
  if (edges.size() == begin) return absl::OkStatus();
  AG_RETURN_IF_ERROR(
      reply_size_.Add({Kind::kEdge, edge_type}, edges.size() - begin));
  return AddNodes(NeighborType(edge_type),
                  edges.neighbors.span().subspan(begin), memory_.trees.span());
}

absl::Status SubgraphBuilder::AddNodes(uint32_t node_type,
                                       std::span<NodeId> nodes,
                                       std::span<const uint32_t> trees) {
  CHECK(!options_.has_trees() || trees.size() == nodes.size());
  hop_has_begun_ = true;
  LocalIds& ids = memory_.subgraph.nodes[node_type].ids;
  const size_t before = ids.nodes().size();
  AG_RETURN_IF_ERROR(ids.Assign(nodes, trees.data()));
  return reply_size_.Add({Kind::kNode, node_type}, ids.nodes().size() - before);
}

void SubgraphBuilder::EndHop() {
  hop_has_begun_ = false;
  for (SampledSubgraph::Nodes& nodes : memory_.subgraph.nodes) {
    nodes.frontier_begin += nodes.hop_counts.back();
    nodes.hop_counts.push_back(nodes.ids.nodes().size() - nodes.frontier_begin);
  }
  for (SampledSubgraph::Edges& edges : memory_.subgraph.edges) {
    edges.hop_counts.push_back(edges.chosen.size() - edges.hop_begin);
    edges.hop_begin = edges.chosen.size();
  }
}

absl::StatusOr<Buffer> SubgraphBuilder::AddField(TypeId type,
                                                 std::string_view name,
                                                 DType dtype, Shape shape) {
  AG_ASSIGN_OR_RETURN(const uint64_t bytes, ByteSize(dtype, shape));
  AG_RETURN_IF_ERROR(reply_size_.AddBytes(bytes));
  return batch_.Add(type, name, dtype, std::move(shape));
}

absl::StatusOr<Batch> SubgraphBuilder::Finish() && {
  if (hop_has_begun_) EndHop();
  AG_RETURN_IF_ERROR(WriteEdges());
  // The assembler counts the links by the seeds, which include fixed negatives.
  SampleQuery query = query_;
  if (const std::optional<LinkOptions>& links = options_.links) {
    query.seeds =
        query.seeds.first(query.seeds.size() / links->pairs_per_link());
  }
  Assembler assembler(snapshot_, query, memory_.subgraph, batch_);
  for (uint32_t type = 0; type < schema_.node_types.size(); ++type) {
    AG_RETURN_IF_ERROR(assembler.WriteNodes(type, memory_.trees));
  }
  if (options_.links) AG_RETURN_IF_ERROR(assembler.WriteLinks(link_ends_));
  return std::move(batch_).Finish();
}

absl::Status SubgraphBuilder::WriteEdges() {
  SampleQuery query = query_;
  SamplingOptions without_attributes;
  if (!edges_are_stored_) {
    without_attributes = options_;
    without_attributes.attributes.emplace();
    query.options = &without_attributes;
  }
  Assembler assembler(snapshot_, query, memory_.subgraph, batch_);
  for (uint32_t type = 0; type < schema_.edge_types.size(); ++type) {
    if (options_.subgraph == Subgraph::kInduced) {
      AG_RETURN_IF_ERROR(Induce(type));
    }
    AG_RETURN_IF_ERROR(assembler.WriteEdges(type, reply_size_));
  }
  return absl::OkStatus();
}

SampledSubgraph::Nodes& SubgraphBuilder::OwnersOf(uint32_t edge_type) const {
  const EdgeTypeInfo& info = schema_.edge_types[edge_type];
  return memory_.subgraph.nodes[info.row_type(options_.direction)];
}

uint32_t SubgraphBuilder::NeighborType(uint32_t edge_type) const {
  return schema_.edge_types[edge_type].neighbor_type(options_.direction);
}

absl::Status SubgraphBuilder::Choose(const EdgeOrder& order, uint32_t first,
                                     size_t count, ChooseEdges choose) {
  AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
  const LocalIds& from = OwnersOf(order.type).ids;
  bool latest_only = false;
  if (options_.time && order.time) {
    latest_only = options_.time->latest;
    AG_RETURN_IF_ERROR(memory_.time_ranges.Resize(count));
    for (size_t i = 0; i < count; ++i) {
      memory_.time_ranges[i] = options_.time->RangeAt(
          memory_.subgraph.seed_times[from.trees()[first + i]]);
    }
  }
  SampledSubgraph::Edges& edges = memory_.subgraph.edges[order.type];
  const size_t begin = edges.chosen.size();
  const auto check_edge_count = [&](ByteCount more) {
    AG_RETURN_IF_ERROR(
        reply_size_.CheckRoomFor({Kind::kEdge, order.type}, more));
    if (begin + more <= kMaxBatchItems) return absl::OkStatus();
    return OverLimit("a batch has at most ", kMaxBatchItems,
                     " edges of a type");
  };
  AG_RETURN_IF_ERROR(choose({.snapshot = snapshot_,
                             .order = order,
                             .nodes = from.nodes().subspan(first, count),
                             .first_owner = first,
                             .time_ranges = memory_.time_ranges.span(),
                             .latest_only = latest_only,
                             .excluded = edges.excluded,
                             .check_edge_count = check_edge_count,
                             .cancelled = context_.cancelled},
                            edges.chosen));
  if (!options_.has_trees()) return absl::OkStatus();
  const std::span<const uint32_t> owners =
      edges.chosen.owners.span().subspan(begin);
  AG_RETURN_IF_ERROR(memory_.trees.Resize(owners.size()));
  std::ranges::transform(
      owners, memory_.trees.data(),
      [trees = from.trees()](uint32_t owner) { return trees[owner]; });
  return absl::OkStatus();
}

absl::Status SubgraphBuilder::Induce(uint32_t edge_type) {
  const TypeId type = {Kind::kEdge, edge_type};
  ChosenEdges& edges = memory_.subgraph.edges[edge_type].chosen;
  reply_size_.Remove(type, edges.size());
  edges.Truncate(0);
  EdgeOrder order = options_.OrderOf(schema_, edge_type);
  order.weight.reset();  // Edges of weight zero are induced too.
  const auto choose_all = [&](const Frontier& frontier, ChosenEdges& out) {
    return memory_.chooser.Choose(frontier, kTakeAll, out);
  };
  LocalIds& neighbors = memory_.subgraph.nodes[NeighborType(edge_type)].ids;
  const size_t owners = OwnersOf(edge_type).ids.nodes().size();
  // Working a block of owners at a time bounds the memory for edges that lead
  // out of the batch.
  for (size_t first = 0; first < owners; first += kLiveBlock) {
    const size_t begin = edges.size();
    AG_RETURN_IF_ERROR(
        Choose(order, first, std::min(kLiveBlock, owners - first), choose_all));
    AG_RETURN_IF_ERROR(neighbors.Find(edges.neighbors.span().subspan(begin),
                                      memory_.trees.data()));
    size_t kept = begin;
    for (size_t i = begin; i < edges.size(); ++i) {
      edges.Set(kept, edges, i);
      kept += edges.neighbors[i] == LocalIds::kAbsent ? 0 : 1;
    }
    edges.Truncate(kept);
    AG_RETURN_IF_ERROR(reply_size_.Add(type, kept - begin));
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
