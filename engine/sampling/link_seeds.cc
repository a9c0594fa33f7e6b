#include "engine/sampling/link_seeds.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/base/status.h"
#include "engine/sampling/negatives.h"

namespace aethergraph {
namespace {

// Sorts `nodes` and drops repeats. Returns the new index of each original
// element: [7, 3, 7] becomes [3, 7], and the result is [1, 0, 1].
std::vector<uint32_t> MakeUnique(std::vector<int64_t>& nodes) {
  std::vector<uint64_t> keys(nodes.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = static_cast<uint64_t>(nodes[i]) << 32 | i;
  }
  std::ranges::sort(keys);
  std::vector<uint32_t> new_indexes(nodes.size());
  nodes.clear();
  for (const uint64_t key : keys) {
    const auto node = static_cast<int64_t>(key >> 32);
    if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
    new_indexes[static_cast<uint32_t>(key)] = nodes.size() - 1;
  }
  return new_indexes;
}

// Whether edges of `type` may be the reverses of edges of the type `target`.
bool MayReverse(const Schema& schema, uint32_t type, uint32_t target) {
  const EdgeTypeInfo& info = schema.edge_types[type];
  const EdgeTypeInfo& links = schema.edge_types[target];
  if (info.src != links.dst || info.dst != links.src) return false;
  // If the schema identifies no single reverse type, every type that runs the
  // opposite way between the same node types counts as one.
  return type == target || schema.ReverseOf(target).value_or(type) == type;
}

}  // namespace

absl::StatusOr<LinkSeeds> LinkSeeds::Of(const Snapshot& snapshot,
                                        const SampleQuery& query,
                                        const LinkOptions& options,
                                        const ReadContext& context) {
  LinkSeeds seeds;
  auto& [src, dst] = seeds.nodes;
  const size_t pairs = options.pairs_per_link();
  const size_t links = query.seeds.size() / pairs;
  // The links come first, then the first fixed negative of each, and so on.
  for (size_t i = 0; i < query.seeds.size(); ++i) {
    const size_t pair = i % links * pairs + i / links;
    if (i < links || options.negatives == Negatives::kBinary) {
      src.push_back(query.seeds[pair]);
    }
    dst.push_back(query.destinations[pair]);
  }
  if (options.pool != NegativePool::kFixed) {
    AG_RETURN_IF_ERROR(
        DrawNegatives(snapshot, query, options, context, src, dst));
  }
  for (const std::vector<int64_t>& end : seeds.nodes) {
    for (size_t i = 0; i < end.size() && !query.times.empty(); ++i) {
      seeds.times.push_back(query.times[i % links * pairs]);
    }
  }

  const auto [src_type, dst_type] = options.EndTypes(snapshot.schema());
  const auto num_sources = std::ssize(src);
  if (src_type == dst_type) {
    src.insert(src.end(), dst.begin(), dst.end());
    dst.clear();
  }
  for (size_t end = 0; end < seeds.nodes.size(); ++end) {
    if (query.options->has_trees()) {
      seeds.local_ids[end].resize(seeds.nodes[end].size());
      std::ranges::iota(seeds.local_ids[end], 0);
    } else {
      seeds.local_ids[end] = MakeUnique(seeds.nodes[end]);
    }
  }
  if (auto& [first, second] = seeds.local_ids; src_type == dst_type) {
    second.assign(first.begin() + num_sources, first.end());
    first.resize(num_sources);
  }
  return seeds;
}

PairSet TargetPairs(const Schema& schema, const SampleQuery& query,
                    const LinkOptions& options, uint32_t edge_type) {
  std::span<const int64_t> rows = query.seeds;
  std::span<const int64_t> neighbors = query.destinations;
  if (query.options->direction == Direction::kIn) std::swap(rows, neighbors);
  const bool reverses = MayReverse(schema, edge_type, options.edge_type);
  PairSet pairs;
  for (size_t i = 0; i < rows.size(); i += options.pairs_per_link()) {
    if (edge_type == options.edge_type) pairs.Add(rows[i], neighbors[i]);
    if (reverses) pairs.Add(neighbors[i], rows[i]);
  }
  return pairs;
}

}  // namespace aethergraph
