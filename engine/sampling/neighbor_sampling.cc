#include "engine/sampling/neighbor_sampling.h"

#include <cstddef>
#include <cstdint>

#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

DrawPlan PlanFor(const SampleQuery& query, const Schema& schema,
                 uint32_t edge_type, size_t hop) {
  const SamplingOptions& options = *query.options;
  const int64_t fanout = options.fanout(edge_type, hop);
  if (fanout == kAllNeighbors) return kTakeAll;
  DrawPlan plan = {static_cast<uint64_t>(fanout), options.replace,
                   Substream(query.random_seed, hop, edge_type)};
  if (options.method == Method::kLabor) {
    // All the edge types that reach a node give it the same key.
    plan.key_seed = Substream(
        ~query.random_seed, hop,
        schema.edge_types[edge_type].neighbor_type(options.direction));
  }
  return plan;
}

}  // namespace

absl::Status SampleNeighbors(SubgraphBuilder& builder) {
  const SampleQuery& query = builder.query();
  const size_t hops = query.options->hops();
  const size_t edge_types = builder.snapshot().schema().edge_types.size();
  for (size_t hop = 0; hop < hops; ++hop) {
    for (uint32_t type = 0; type < edge_types; ++type) {
      const DrawPlan plan =
          PlanFor(query, builder.snapshot().schema(), type, hop);
      const auto draw = [&](const Frontier& frontier, ChosenEdges& out) {
        return builder.chooser().Choose(frontier, plan, out);
      };
      AG_RETURN_IF_ERROR(builder.AddEdges(type, draw));
    }
    builder.EndHop();
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
