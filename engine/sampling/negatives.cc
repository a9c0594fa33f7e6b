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
#include "engine/sampling/hop.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/population.h"

namespace aethergraph {
namespace {

// What one end of a negative is drawn from.
struct End {
  End(const Snapshot& snapshot, const SamplingOptions& options, uint32_t type,
      std::span<const int64_t> candidates, std::string_view barred)
      : time(options.TimeOf(snapshot.schema(), {Kind::kNode, type})),
        preferred(snapshot, type, time, candidates),
        all(snapshot, type, time),
        barred(barred) {}

  bool Bars(NodeId node) const {
    return node / 8 < barred.size() && (barred[node / 8] >> node % 8 & 1) != 0;
  }

  std::optional<ColumnId> time;
  Population preferred;
  Population all;  // For a link that no candidate suits.
  std::string_view barred;
};

class NegativeDraws {
 public:
  NegativeDraws(const Snapshot& snapshot, const SampleQuery& query,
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
        horizon_(query.times.empty() ? INT64_MAX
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
    for (turn_ = 0; turn_ < count; ++turn_) {
      const size_t link = turn_ % query_.seeds.size();
      latest_ = query_.times.empty() ? INT64_MAX : query_.times[link];
      const bool found = options_.negatives == Negatives::kBinary
                             ? AppendPair(src, dst)
                             : AppendPartner(query_.seeds[link], dst);
      AG_RETURN_IF_ERROR(status_);
      if (found) continue;
      return Invalid("no negative is possible for the link (",
                     query_.seeds[link], ", ", query_.destinations[link],
                     "): every node is ",
                     options_.strict ? "a true edge, a loop or " : "",
                     "later than the link, or has the weight 0");
    }
    return absl::OkStatus();
  }

 private:
  static constexpr uint64_t kTries = 64;

  bool AppendPartner(NodeId source, std::vector<int64_t>& dst) {
    const std::optional<NodeId> partner = Pick(
        destinations_, [&](NodeId node) { return IsAllowed(source, node); });
    if (partner) dst.push_back(*partner);
    return partner.has_value();
  }

  bool AppendPair(std::vector<int64_t>& src, std::vector<int64_t>& dst) {
    const auto any = [](NodeId) { return true; };
    for (uint64_t i = 0; i < kTries; ++i) {
      const std::optional<NodeId> source = Pick(sources_, any, i);
      const std::optional<NodeId> partner = Pick(destinations_, any, i);
      if (!source || !partner) return false;
      if (!IsAllowed(*source, *partner)) continue;
      src.push_back(*source);
      dst.push_back(*partner);
      return true;
    }
    // Nearly every pair is an edge, so a search costs what the graph's size
    // does.
    absl::flat_hash_set<NodeId> tried;
    const std::optional<NodeId> source = Pick(sources_, [&](NodeId node) {
      return tried.insert(node).second && AppendPartner(node, dst);
    });
    if (source) src.push_back(*source);
    return source.has_value();
  }

  // A node that is early enough and accepted, if there is one. Candidates are
  // random already, and the very first try takes them in turn, which keeps the
  // negatives independent of each other.
  std::optional<NodeId> Pick(End& end, const auto& accept,
                             uint64_t attempt = 0) {
    Population& nodes = end.preferred;
    if (attempt == 0 && nodes.has_candidates() && turn_ < nodes.size() &&
        !nodes.IsLater(nodes[turn_], latest_) && accept(nodes[turn_])) {
      return nodes[turn_];
    }
    if (nodes.has_candidates()) {
      if (const std::optional<NodeId> node = Among(nodes, accept)) return node;
    }
    return Among(end.all,
                 [&](NodeId node) { return !end.Bars(node) && accept(node); });
  }

  std::optional<NodeId> Among(Population& nodes, const auto& accept) {
    const auto fits = [&](NodeId node) {
      return !nodes.IsLater(node, latest_) && accept(node);
    };
    if (const std::optional<NodeId> node = Try(nodes, kTries, fits)) {
      return node;
    }
    const std::optional<std::span<const NodeId>> few =
        nodes.FewUpTo(latest_, horizon_);
    return few ? Search(*few, accept) : Search(nodes, fits);
  }

  std::optional<NodeId> Try(const auto& nodes, uint64_t tries,
                            const auto& accept) {
    for (uint64_t i = 0; i < tries && nodes.size() > 0 && KeepGoing(); ++i) {
      const NodeId node = nodes[random_.Below(nodes.size())];
      if (accept(node)) return node;
    }
    return std::nullopt;
  }

  // Random tries, as many as a scan would cost, and then a scan.
  std::optional<NodeId> Search(const auto& nodes, const auto& accept) {
    const uint64_t size = nodes.size();
    if (const std::optional<NodeId> node = Try(nodes, size, accept)) {
      return node;
    }
    const uint64_t start = random_.Next() >> 1;
    for (uint64_t i = 0; i < size && KeepGoing(); ++i) {
      const NodeId node = nodes[(start + i) % size];
      if (accept(node)) return node;
    }
    return std::nullopt;
  }

  bool KeepGoing() {
    constexpr uint64_t kStepsBetweenLooks = 4096;
    if (++steps_ % kStepsBetweenLooks == 0) {
      status_.Update(CheckCancelled(cancelled_));
    }
    return status_.ok();
  }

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
  End sources_;
  End destinations_;
  const int64_t horizon_;            // The time of the latest link.
  std::optional<EdgeFinder> edges_;  // If strict.
  PairSet links_;
  Random random_;
  uint64_t turn_ = 0;   // Which negative is being drawn,
  int64_t latest_ = 0;  // and the latest that its nodes may be.
  uint64_t steps_ = 0;
  absl::Status status_;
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
  AG_RETURN_IF_ERROR(context.Admit(ByteCount{count} * 2 * sizeof(int64_t)));
  return NegativeDraws(snapshot, query, options, context.cancelled)
      .Append(count, src, dst);
}

}  // namespace aethergraph
