#include "server/quick_queries.h"

#include <algorithm>
#include <cstddef>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"

namespace aethergraph {
namespace {

// The most edges or ids that a quick query may ask for.
constexpr size_t kMostItems = 4096;

bool DrawsFewEdges(const SampleQuery& query) {
  const SamplingOptions& options = *query.options;
  // The work of these is not bounded by their fanouts.
  if (options.links || options.subgraph == Subgraph::kInduced ||
      options.method == Method::kPinsage || options.method == Method::kHgt) {
    return false;
  }
  auto frontier = static_cast<double>(query.seeds.size());
  double edges = frontier;
  for (size_t hop = 0; edges <= kMostItems && hop < kMaxHops; ++hop) {
    int64_t largest = 0;
    for (const std::vector<int64_t>& fanouts : options.fanouts) {
      if (hop >= fanouts.size()) continue;
      if (fanouts[hop] == kAllNeighbors) return false;
      largest = std::max(largest, fanouts[hop]);
    }
    if (largest == 0) break;
    edges += frontier *= static_cast<double>(largest);
  }
  return edges <= kMostItems;
}

}  // namespace

bool IsQuick(const Query& query) {
  return std::visit(
      absl::Overload{
          [](const SampleQuery& sample) { return DrawsFewEdges(sample); },
          [](const NeighborsQuery&) { return true; },
          [](const DegreesQuery& some) {
            return some.nodes.size() <= kMostItems;
          },
          [](const HasEdgesQuery& some) {
            return some.src.size() <= kMostItems;
          },
          [](const FeaturesQuery& some) {
            return some.ids.size() <= kMostItems;
          },
          [](const RowsQuery& some) {
            size_t rows = 0;
            for (const RowsQuery::Part& part : some.parts) {
              rows +=
                  part.attributes.size() * std::max<size_t>(part.ids.size(), 1);
            }
            return rows <= kMostItems;
          },
          [](const auto&) { return false; },
      },
      query);
}

}  // namespace aethergraph
