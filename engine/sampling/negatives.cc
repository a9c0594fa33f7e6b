#include "engine/sampling/negatives.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "engine/base/bitmap.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/edge_finder.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/link_history.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/node_times.h"
#include "engine/sampling/population.h"

namespace aethergraph {
namespace {

// Whether a negative has a source of its own, and not that of its link.
bool DrawsSources(const LinkOptions& options) {
  return options.negatives == Negatives::kBinary &&
         options.pool != NegativePool::kHistorical;
}

// Whether an end of the negatives is drawn from the nodes that have appeared.
bool GoesByEdges(const LinkOptions& options, bool has_candidates) {
  return options.pool == NegativePool::kAppeared ||
         options.pool == NegativePool::kHistorical ||
         (options.pool == NegativePool::kDefault && !has_candidates);
}

// The nodes that the sources, or the destinations, of negatives are drawn from.
struct EndNodes {
  EndNodes(const Snapshot& snapshot, uint32_t type,
           std::span<const int64_t> candidates, std::string_view barred,
           Cancelled cancelled)
      : times(snapshot, type, cancelled),
        no_times(snapshot, type, cancelled),
        preferred(snapshot, type, times, candidates),
        all(snapshot, type, times),
        at_any_time(snapshot, type, no_times),
        barred(barred) {}

  bool IsBarred(NodeId node) const {
    return IsMarked(std::as_bytes(std::span(barred)), node);
  }

  NodeTimes times;
  NodeTimes no_times;
  Population preferred;     // The query's candidates, if it has any.
  Population all;           // The fallback when no candidate is acceptable.
  Population at_any_time;   // The fallback when no node that has appeared is.
  std::string_view barred;  // A bitmap of nodes that the fallback must skip.
};

// Draws the negatives of one query.
class NegativeSampler {
 public:
  NegativeSampler(const Snapshot& snapshot, const SampleQuery& query,
                  const LinkOptions& options, const ReadContext& context)
      : snapshot_(snapshot),
        query_(query),
        options_(options),
        types_(options.EndTypes(snapshot.schema())),
        context_(context),
        sources_(snapshot, types_[0], query.source_candidates,
                 query.barred_sources, context_.cancelled),
        destinations_(snapshot, types_[1], query.destination_candidates,
                      query.barred_destinations, context_.cancelled),
        max_link_time_(query.times.empty() ? INT64_MAX
                                           : std::ranges::max(query.times)),
        random_(Substream(query.random_seed, kMaxHops)) {}

  absl::Status Append(uint64_t count, std::vector<int64_t>& src,
                      std::vector<int64_t>& dst) {
    AG_RETURN_IF_ERROR(Prepare(count));
    for (negative_ = 0; negative_ < count; ++negative_) {
      const size_t link = negative_ % query_.seeds.size();
      link_time_ = query_.times.empty() ? INT64_MAX : query_.times[link];
      const bool found = AppendNegative(query_.seeds[link], src, dst);
      AG_RETURN_IF_ERROR(status_);
      AG_RETURN_IF_ERROR(sources_.times.status());
      AG_RETURN_IF_ERROR(destinations_.times.status());
      if (found) continue;
      return Invalid(
          "no negative is possible for the link (", query_.seeds[link], ", ",
          query_.destinations[link], "): every node is ",
          options_.strict ? "a true edge, a loop or " : "",
          history_ ? "a true link at that time or " : "",
          "later than the link, or has the weight 0, or has been deleted");
    }
    return absl::OkStatus();
  }

 private:
  // The number of random tries before a slower, exhaustive search.
  static constexpr uint64_t kTries = 64;

  // Finds what the options need to tell which pairs may be negatives.
  absl::Status Prepare(uint64_t count) {
    if (DrawsSources(options_)) AG_RETURN_IF_ERROR(FindTimes(sources_));
    AG_RETURN_IF_ERROR(FindTimes(destinations_));
    if (options_.pool == NegativePool::kHistorical) {
      AG_ASSIGN_OR_RETURN(history_, LinkHistory::Of(snapshot_, query_, options_,
                                                    count, context_));
    }
    if (!options_.strict) return absl::OkStatus();
    AG_ASSIGN_OR_RETURN(edges_, EdgeFinder::Of(snapshot_, options_.edge_type));
    for (size_t i = 0; i < query_.seeds.size(); ++i) {
      links_.Add(query_.seeds[i], query_.destinations[i]);
    }
    return absl::OkStatus();
  }

  absl::Status FindTimes(EndNodes& end) const {
    end.times.UseAttribute(*query_.options);
    if (!GoesByEdges(options_, end.preferred.has_candidates())) {
      return absl::OkStatus();
    }
    return end.times.UseEdges(*query_.options);
  }

  // Appends a negative for a link of `source`. Returns false if there is none.
  bool AppendNegative(NodeId source, std::vector<int64_t>& src,
                      std::vector<int64_t>& dst) {
    if (DrawsSources(options_)) return AppendPair(src, dst);
    if (options_.negatives == Negatives::kBinary) src.push_back(source);
    const std::optional<NodeId> earlier =
        history_ ? history_->drawn(negative_) : std::nullopt;
    if (!earlier) return AppendDestination(source, dst);
    dst.push_back(*earlier);
    return true;
  }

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
    const auto fits = [&](NodeId node) {
      return !end.IsBarred(node) && accept(node);
    };
    const std::optional<NodeId> node = PickFrom(end.all, fits);
    if (node || !end.times.from_edges() ||
        options_.pool == NegativePool::kAppeared) {
      return node;
    }
    return PickFrom(end.at_any_time, fits);
  }

  // Like Pick, but within one population.
  std::optional<NodeId> PickFrom(Population& nodes, const auto& accept) {
    const auto fits = [&](NodeId node) {
      return nodes.ExistsAt(node, link_time_) && accept(node);
    };
    do {
      if (const std::optional<NodeId> node = TryRandom(nodes, kTries, fits)) {
        return node;
      }
    } while (nodes.ListingCanWait() && KeepGoing());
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
      status_.Update(CheckCancelled(context_.cancelled));
    }
    return status_.ok();
  }

  // Whether the pair may be a negative. Strict negatives rule out loops, the
  // links of the query and the edges of the graph. Historical ones rule out the
  // pairs that are linked at the link's time.
  bool IsAllowed(NodeId src, NodeId dst) {
    if (history_) return !history_->IsLinked(src, dst, link_time_);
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
  const ReadContext& context_;
  EndNodes sources_;
  EndNodes destinations_;
  const int64_t max_link_time_;      // The time of the latest link.
  std::optional<EdgeFinder> edges_;  // Set only for strict negatives.
  PairSet links_;                    // The query's links, for strict negatives.
  std::optional<LinkHistory> history_;  // Set only for historical negatives.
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
  if (options.negatives == Negatives::kNone) return absl::OkStatus();
  const uint64_t count = options.NegativesFor(query.seeds.size());
  if (count > kMaxBatchItems / 2) {
    return OverLimit("a batch has at most ", kMaxBatchItems / 2, " negatives");
  }
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{count} * 2 * sizeof(int64_t)));
  return NegativeSampler(snapshot, query, options, context)
      .Append(count, src, dst);
}

std::vector<EdgeOrder> OrdersForNegatives(const Schema& schema,
                                          const SampleQuery& query,
                                          const LinkOptions& options) {
  std::vector<EdgeOrder> orders;
  if (options.negatives == Negatives::kNone) return orders;
  if (options.pool == NegativePool::kHistorical) {
    orders.push_back({options.edge_type, Direction::kOut});
  }
  const auto add = [&](uint32_t type, std::span<const int64_t> candidates) {
    if (!GoesByEdges(options, !candidates.empty())) return;
    std::ranges::copy(NodeTimes::OrdersAt(schema, *query.options, type),
                      std::back_inserter(orders));
  };
  const auto [src_type, dst_type] = options.EndTypes(schema);
  if (DrawsSources(options)) add(src_type, query.source_candidates);
  add(dst_type, query.destination_candidates);
  return orders;
}

}  // namespace aethergraph
