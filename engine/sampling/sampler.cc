#include "engine/sampling/sampler.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "engine/base/status.h"
#include "engine/sampling/hgt_sampling.h"
#include "engine/sampling/neighbor_sampling.h"
#include "engine/sampling/pinsage_sampling.h"

namespace aethergraph {
namespace {

absl::StatusOr<Batch> Build(SubgraphBuilder builder,
                            SamplingAlgorithm algorithm) {
  AG_RETURN_IF_ERROR(builder.Start());
  AG_RETURN_IF_ERROR(algorithm(builder));
  return std::move(builder).Finish();
}

// Whether the subgraph is so large that its memory should not be kept.
bool IsOutsized(const SampledSubgraph& subgraph) {
  constexpr size_t kMaxEdgesKept = size_t{1} << 25;
  return std::ranges::any_of(subgraph.edges, [](const auto& edges) {
    return edges.chosen.size() > kMaxEdgesKept;
  });
}

}  // namespace

absl::StatusOr<Batch> Sampler::Sample(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context) {
  switch (query.options->method) {
    case Method::kPinsage:
      return Sample(snapshot, query, context, SampleByVisits);
    case Method::kHgt:
      return Sample(snapshot, query, context, SampleByBudgets);
    case Method::kUniform:
    case Method::kLabor:
      break;
  }
  return Sample(snapshot, query, context, SampleNeighbors);
}

absl::StatusOr<Batch> Sampler::Sample(const Snapshot& snapshot,
                                      const SampleQuery& query,
                                      const ReadContext& context,
                                      SamplingAlgorithm algorithm) {
  absl::StatusOr<Batch> batch =
      Build(SubgraphBuilder(snapshot, query, context, memory_), algorithm);
  if (IsOutsized(memory_.subgraph)) memory_ = SubgraphBuilder::Memory();
  return batch;
}

}  // namespace aethergraph
