#include "engine/sampling/negatives.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/edge_finder.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/population.h"

namespace aethergraph {
namespace {

// The nodes that the sources, or the destinations, of negatives are drawn from.
struct EndNodes {
  EndNodes(const Snapshot& snapshot, const SamplingOptions& options,
           uint32_t type, std::span<const int64_t> candidates,
           std::string_view barred)
      : time(options.TimeOf(snapshot.schema(), {Kind::kNode, type})),
        preferred(snapshot, type, time, candidates),
        all(snapshot, type, time),
        barred(barred) {}

  bool IsBarred(NodeId node) const {
    return node / 8 < barred.size() && (barred[node / 8] >> node % 8 & 1) != 0;
  }

  std::optional<ColumnId> time;
  Population preferred;     // The query's candidates, if it has any.
  Population all;           // The fallback when no candidate is acceptable.
  std::string_view barred;  // A bitmap of nodes that the fallback must skip.
};

// Draws the negatives of one query.
class NegativeSampler {
 public:
  NegativeSampler(const Snapshot& snapshot, const SampleQuery& query,
                  const LinkOptions& options, Cancelled cancelled)
      : snapshot_(snapshot),
        query_(query),
        options_(options),
        types_(options.EndTypes(snapshot.schema())),
        cancelled_(cancelled),
        sources_(snapshot, *query.options, types_[0], query.source_candidates,
                 query.barred_sources),
        destinations_(snapshot, *query.options, types_[1],
                      query.destination_candidates, query.barred_destinations),
        max_link_time_(query.times.empty() ? INT64_MAX
                                           : std::ranges::max(query.times)),
        random_(Substream(query.random_seed, kMaxHops)) {}

  absl::Status Append(uint64_t count, std::vector<int64_t>& src,
                      std::vector<int64_t>& dst) {
    if (options_.strict) {
      AG_ASSIGN_OR_RETURN(edges_,
                          EdgeFinder::Of(snapshot_, options_.edge_type));
      for (size_t i = 0; i < query_.seeds.size(); ++i) {
        links_.Add(query_.seeds[i], query_.destinations[i]);
      }
    }
    for (negative_ = 0; negative_ < count; ++negative_) {
      const size_t link = negative_ % query_.seeds.size();
      link_time_ = query_.times.empty() ? INT64_MAX : query_.times[link];
      const bool found = options_.negatives == Negatives::kBinary
                             ? AppendPair(src, dst)
                             : AppendDestination(query_.seeds[link], dst);
      AG_RETURN_IF_ERROR(status_);
      if (found) continue;
      return Invalid(
          "no negative is possible for the link (", query_.seeds[link], ", ",
          query_.destinations[link], "): every node is ",
          options_.strict ? "a true edge, a loop or " : "",
          "later than the link, or has the weight 0, or has been deleted");
    }
    return absl::OkStatus();
  }

 private:
  // The number of random tries before a slower, exhaustive search.
  static constexpr uint64_t kTries = 64;

  // Appends a destination for `source`. Returns false if there is none.
  bool AppendDestination(NodeId source, std::vector<int64_t>& dst) {
    const std::optional<NodeId> destination = Pick(
        destinations_, [&](NodeId node) { return IsAllowed(source, node); });
    if (destination) dst.push_back(*destination);
    return destination.has_value();
  }

  // Appends a source and a destination. Returns false if there is no such pair.
  bool AppendPair(std::vector<int64_t>& src, std::vector<int64_t>& dst) {
    const auto any = [](NodeId) { return true; };
    for (uint64_t i = 0; i < kTries; ++i) {
      const std::optional<NodeId> source = Pick(sources_, any, i);
      const std::optional<NodeId> destination = Pick(destinations_, any, i);
      if (!source || !destination) return false;
      if (!IsAllowed(*source, *destination)) continue;
      src.push_back(*source);
      dst.push_back(*destination);
      return true;
    }
    // So many failures mean that nearly every pair is an edge. Searching all
    // pairs then takes time proportional to the size of the graph.
    absl::flat_hash_set<NodeId> tried;
    const std::optional<NodeId> source = Pick(sources_, [&](NodeId node) {
      return tried.insert(node).second && AppendDestination(node, dst);
    });
    if (source) src.push_back(*source);
    return source.has_value();
  }

  // Returns a node that is no later than the link and passes `accept`, if there
  // is one, preferring the candidates. The candidates are already a random
  // sample, so attempt 0 for negative i tries candidate i first, which keeps
  // the negatives independent of each other.
  std::optional<NodeId> Pick(EndNodes& end, const auto& accept,
                             uint64_t attempt = 0) {
    Population& nodes = end.preferred;
    if (attempt == 0 && nodes.has_candidates() && negative_ < nodes.size() &&
        nodes.ExistsAt(nodes[negative_], link_time_) &&
        accept(nodes[negative_])) {
      return nodes[negative_];
    }
    if (nodes.has_candidates()) {
      const std::optional<NodeId> node = PickFrom(nodes, accept);
      if (node) return node;
    }
    return PickFrom(end.all, [&](NodeId node) {
      return !end.IsBarred(node) && accept(node);
    });
  }

  // Like Pick, but within one population.
  std::optional<NodeId> PickFrom(Population& nodes, const auto& accept) {
    const auto fits = [&](NodeId node) {
      return nodes.ExistsAt(node, link_time_) && accept(node);
    };
    if (const std::optional<NodeId> node = TryRandom(nodes, kTries, fits)) {
      return node;
    }
    const std::optional<std::span<const NodeId>> few =
        nodes.ListIfFewUpTo(link_time_, max_link_time_);
    return few ? Search(*few, accept) : Search(nodes, fits);
  }

  // Returns the first of up to `tries` random nodes that passes `accept`.
  std::optional<NodeId> TryRandom(const auto& nodes, uint64_t tries,
                                  const auto& accept) {
    for (uint64_t i = 0; i < tries && nodes.size() > 0 && KeepGoing(); ++i) {
      const NodeId node = nodes[random_.Below(nodes.size())];
      if (accept(node)) return node;
    }
    return std::nullopt;
  }

  // Finds a node that passes `accept` if any does. It makes as many random
  // tries as there are nodes, and then scans them all from a random start.
  std::optional<NodeId> Search(const auto& nodes, const auto& accept) {
    const uint64_t size = nodes.size();
    if (const std::optional<NodeId> node = TryRandom(nodes, size, accept)) {
      return node;
    }
    const uint64_t start = random_.Next() >> 1;
    for (uint64_t i = 0; i < size && KeepGoing(); ++i) {
      const NodeId node = nodes[(start + i) % size];
      if (accept(node)) return node;
    }
    return std::nullopt;
  }

  // Returns false once the query has been cancelled or a read has failed.
  bool KeepGoing() {
    constexpr uint64_t kStepsPerCancelCheck = 4096;
    if (++steps_ % kStepsPerCancelCheck == 0) {
      status_.Update(CheckCancelled(cancelled_));
    }
    return status_.ok();
  }

  // Whether the pair may be a negative. Strict negatives rule out loops, the
  // links of the query and the edges of the graph.
  bool IsAllowed(NodeId src, NodeId dst) {
    if (!edges_) return true;
    if ((types_[0] == types_[1] && src == dst) || links_.Contains(src, dst)) {
      return false;
    }
    const absl::StatusOr<bool> is_edge = edges_->Has(src, dst);
    status_.Update(is_edge.status());
    return !is_edge.value_or(true);
  }

  const Snapshot& snapshot_;
  const SampleQuery& query_;
  const LinkOptions& options_;
  const std::array<uint32_t, 2> types_;
  const Cancelled cancelled_;
  EndNodes sources_;
  EndNodes destinations_;
  const int64_t max_link_time_;      // The time of the latest link.
  std::optional<EdgeFinder> edges_;  // Set only for strict negatives.
  PairSet links_;                    // The query's links, for strict negatives.
  Random random_;
  uint64_t negative_ = 0;  // The index of the negative being drawn.
  int64_t link_time_ = 0;  // The time of that negative's link.
  uint64_t steps_ = 0;
  absl::Status status_;  // The first error met during a search.
};

}  // namespace

absl::Status DrawNegatives(const Snapshot& snapshot, const SampleQuery& query,
                           const LinkOptions& options,
                           const ReadContext& context,
                           std::vector<int64_t>& src,
                           std::vector<int64_t>& dst) {
  const uint64_t count = options.NegativesFor(query.seeds.size());
  if (count > kMaxBatchItems / 2) {
    return OverLimit("a batch has at most ", kMaxBatchItems / 2, " negatives");
  }
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{count} * 2 * sizeof(int64_t)));
  return NegativeSampler(snapshot, query, options, context.cancelled)
      .Append(count, src, dst);
}

}  // namespace aethergraph
