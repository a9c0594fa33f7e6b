#include "engine/sampling/seeding.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

struct SeedList {
  uint32_t node_type = 0;
  std::span<const int64_t> nodes = {};
};

void ResetEdges(const Schema& schema, const SampleQuery& query,
                SampledSubgraph& subgraph) {
  const std::optional<LinkOptions>& links = query.options->links;
  subgraph.edges.resize(schema.edge_types.size());
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    SampledSubgraph::Edges& edges = subgraph.edges[type];
    edges.chosen.Truncate(0);
    edges.hop_counts.clear();
    edges.hop_begin = 0;
    edges.excluded = links && links->exclude_targets
                         ? TargetPairs(schema, query, *links, type)
                         : PairSet();
  }
}

// Resets the nodes of every type to its seeds, if it has any. `second` is empty
// or of another type than `first`. With `disjoint`, the trees are numbered
// through `first` and then on through `second`.
absl::Status AddSeeds(const Schema& schema, SeedList first, SeedList second,
                      bool disjoint, ReplySize& reply_size,
                      SampledSubgraph& subgraph) {
  subgraph.nodes.resize(schema.node_types.size());
  for (uint32_t type = 0; type < schema.node_types.size(); ++type) {
    std::span<const int64_t> seeds;
    if (type == second.node_type) seeds = second.nodes;
    if (type == first.node_type) seeds = first.nodes;
    std::optional<uint32_t> first_tree;
    if (disjoint) first_tree = type == first.node_type ? 0 : first.nodes.size();
    AG_RETURN_IF_ERROR(reply_size.Add({Kind::kNode, type}, seeds.size()));
    SampledSubgraph::Nodes& nodes = subgraph.nodes[type];
    AG_RETURN_IF_ERROR(
        nodes.ids.Start(schema.node_types[type].count, seeds, first_tree));
    nodes.hop_counts.assign(1, seeds.size());
    nodes.frontier_begin = 0;
  }
  return absl::OkStatus();
}

absl::Status SetSeedTimes(std::span<const int64_t> times,
                          SampledSubgraph& subgraph) {
  AG_RETURN_IF_ERROR(subgraph.seed_times.Resize(times.size()));
  std::ranges::copy(times, subgraph.seed_times.data());
  return absl::OkStatus();
}

// Takes each seed's time from its own time attribute, if there is one.
absl::Status GatherSeedTimes(const Snapshot& snapshot,
                             const SamplingOptions& options,
                             SampledSubgraph& subgraph) {
  const TypeId type = options.input_type();
  const std::optional<ColumnId> time = options.TimeOf(snapshot.schema(), type);
  if (!time) return SetSeedTimes({}, subgraph);
  const std::span<const NodeId> seeds = subgraph.nodes[type.index].ids.nodes();
  AG_RETURN_IF_ERROR(subgraph.seed_times.Resize(seeds.size()));
  snapshot.Gather(type, time->attribute, seeds,
                  std::as_writable_bytes(subgraph.seed_times.span()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LinkEnds> SeedSubgraph(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context,
                                      ReplySize& reply_size,
                                      SampledSubgraph& subgraph) {
  const Schema& schema = snapshot.schema();
  const SamplingOptions& options = *query.options;
  const std::optional<LinkOptions>& links = options.links;
  ResetEdges(schema, query, subgraph);
  if (!links) {
    AG_RETURN_IF_ERROR(AddSeeds(schema, {options.seed_type, query.seeds}, {},
                                options.has_trees(), reply_size, subgraph));
    AG_RETURN_IF_ERROR(query.times.empty()
                           ? GatherSeedTimes(snapshot, options, subgraph)
                           : SetSeedTimes(query.times, subgraph));
    return LinkEnds();
  }
  AG_ASSIGN_OR_RETURN(LinkSeeds seeds,
                      LinkSeeds::Of(snapshot, query, *links, context));
  const auto [src_type, dst_type] = links->EndTypes(schema);
  AG_RETURN_IF_ERROR(AddSeeds(schema, {src_type, seeds.nodes[0]},
                              {dst_type, seeds.nodes[1]}, options.has_trees(),
                              reply_size, subgraph));
  AG_RETURN_IF_ERROR(SetSeedTimes(seeds.times, subgraph));
  return std::move(seeds.local_ids);
}

}  // namespace aethergraph
