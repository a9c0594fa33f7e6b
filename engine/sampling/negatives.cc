#include "engine/sampling/negatives.h"

#include <algorithm>
#include <optional>
#include <span>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/hop.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/lookups.h"

namespace aethergraph {
namespace {

// The nodes that one end of a negative may be.
struct Population {
  uint64_t size() const {
    return candidates.empty() ? count : candidates.size();
  }
  NodeId operator[](uint64_t i) const {
    return candidates.empty() ? i : candidates[i];
  }

  uint64_t count;
  std::span<const int64_t> candidates;
  std::optional<ColumnId> time;
};

class NegativeDraws {
 public:
  NegativeDraws(const Snapshot& snapshot, const SampleQuery& query,
                const LinkOptions& options, Cancelled cancelled)
      : snapshot_(snapshot),
        query_(query),
        options_(options),
        info_(snapshot.schema().edge_types[options.edge_type]),
        cancelled_(cancelled),
        sources_(PopulationOf(info_.src, query.source_candidates)),
        destinations_(PopulationOf(info_.dst, query.destination_candidates)),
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
      const std::optional<TimeOptions>& time = query_.options->time;
      latest_ = time ? time->RangeAt(query_.times[link]).last : INT64_MAX;
      const bool found = options_.negatives == Negatives::kBinary
                             ? AppendPair(src, dst)
                             : AppendPartner(query_.seeds[link], dst);
      AG_RETURN_IF_ERROR(status_);
      if (found) continue;
      return Invalid("no negative is possible for the link (",
                     query_.seeds[link], ", ", query_.destinations[link],
                     "): every candidate is ",
                     options_.strict ? "a true edge, a loop or " : "",
                     "later than the link");
    }
    return absl::OkStatus();
  }

 private:
  static constexpr uint64_t kTries = 64;

  Population PopulationOf(uint32_t type,
                          std::span<const int64_t> candidates) const {
    const Schema& schema = snapshot_.schema();
    return {schema.node_types[type].count, candidates,
            query_.options->TimeOf(schema, {Kind::kNode, type})};
  }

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
    const std::optional<NodeId> source =
        Pick(sources_, [&](NodeId node) { return AppendPartner(node, dst); });
    if (source) src.push_back(*source);
    return source.has_value();
  }

  // The first node that is early enough and accepted: from random tries, as
  // many as a scan would cost, and then from a scan. So it fails only if there
  // is none. Candidates are random already, and the very first try takes them
  // in turn, which keeps the negatives independent of each other.
  std::optional<NodeId> Pick(const Population& nodes, const auto& accept,
                             uint64_t attempt = 0) {
    const uint64_t size = nodes.size();
    const uint64_t tries = std::max(kTries, size);
    uint64_t index = turn_;
    for (uint64_t i = 0; i < tries + size && KeepGoing(); ++i) {
      if (i >= tries) {
        index = (index + 1) % size;
      } else if (i + attempt > 0 || index >= nodes.candidates.size()) {
        index = random_.Below(size);
      }
      const NodeId node = nodes[index];
      if (IsEarlyEnough(nodes, node) && accept(node)) return node;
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

  bool IsEarlyEnough(const Population& nodes, NodeId node) const {
    if (!nodes.time) return true;
    int64_t time = 0;
    snapshot_.Gather<NodeId>(nodes.time->type, nodes.time->attribute,
                             {&node, 1},
                             std::as_writable_bytes(std::span(&time, 1)));
    return time <= latest_;
  }

  bool IsAllowed(NodeId src, NodeId dst) {
    if (!edges_) return true;
    if ((info_.src == info_.dst && src == dst) || links_.Contains(src, dst)) {
      return false;
    }
    const absl::StatusOr<bool> is_edge = edges_->Has(src, dst);
    status_.Update(is_edge.status());
    return !is_edge.value_or(true);
  }

  const Snapshot& snapshot_;
  const SampleQuery& query_;
  const LinkOptions& options_;
  const EdgeTypeInfo& info_;
  const Cancelled cancelled_;
  const Population sources_;
  const Population destinations_;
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
