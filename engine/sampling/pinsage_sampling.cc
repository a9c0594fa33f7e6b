#include "engine/sampling/pinsage_sampling.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// The nodes of a frontier walk in blocks that make at most this many visits, so
// that cache misses overlap and the visits stay in the cache.
constexpr uint64_t kVisitsInBlock = uint64_t{1} << 15;

// Chooses the edges of one type, and keeps their visits.
class VisitSampler {
 public:
  VisitSampler(SubgraphBuilder& builder, const WalkOptions& walks,
               uint32_t edge_type)
      : builder_(builder),
        options_(*builder.query().options),
        walks_(walks),
        max_visits_(uint64_t{walks.count} * walks.length) {
    const Schema& schema = builder.snapshot().schema();
    owner_type_ = schema.edge_types[edge_type].row_type(options_.direction);
    neighbor_type_ =
        schema.edge_types[edge_type].neighbor_type(options_.direction);
    for (const EdgeOrder& order : WalkCycle(schema, options_, edge_type)) {
      cycle_.push_back({order, ExcludedFrom(order)});
    }
  }

  // Appends up to `fanout` edges for each node of the frontier to `out`.
  absl::Status Choose(const Frontier& frontier, uint64_t fanout, Random random,
                      ChosenEdges& out) {
    const size_t block = std::max<uint64_t>(1, kVisitsInBlock / max_visits_);
    const size_t begin = out.size();
    for (size_t first = 0; first < frontier.nodes.size(); first += block) {
      const size_t count = std::min(block, frontier.nodes.size() - first);
      AG_RETURN_IF_ERROR(Walk(frontier, first, count, random));
      for (size_t i = 0; i < count; ++i) {
        AG_RETURN_IF_ERROR(Count(frontier.nodes[first + i], VisitsOf(i)));
        AG_RETURN_IF_ERROR(
            AppendMostVisited(frontier.first_owner + first + i, fanout, out));
      }
      AG_RETURN_IF_ERROR(frontier.check_edge_count(out.size() - begin));
    }
    return absl::OkStatus();
  }

  // The visits of every edge that has been chosen.
  std::span<const uint32_t> visits() const { return edge_visits_; }

 private:
  struct Step {
    EdgeOrder order;
    PairSet excluded;
  };

  // Returns the pairs that a step may not cross; see Frontier::excluded.
  PairSet ExcludedFrom(const EdgeOrder& order) const {
    const std::optional<LinkOptions>& links = options_.links;
    if (!links || !links->exclude_targets) return {};
    const SamplingOptions directed = {.direction = order.direction};
    SampleQuery query = builder_.query();
    query.options = &directed;
    return TargetPairs(builder_.snapshot().schema(), query, *links, order.type);
  }

  std::span<NodeId> VisitsOf(size_t start) const {
    return visited_.span().subspan(start * max_visits_, num_visited_[start]);
  }

  // Runs the walks of `count` nodes of the frontier, from the index `first` on.
  absl::Status Walk(const Frontier& frontier, size_t first, size_t count,
                    Random& random) {
    AG_RETURN_IF_ERROR(visited_.Resize(count * max_visits_));
    num_visited_.assign(count, 0);
    const std::span<const NodeId> nodes = frontier.nodes.subspan(first, count);
    nodes_.assign(nodes.begin(), nodes.end());
    starts_.resize(count);
    std::ranges::iota(starts_, 0);
    const size_t steps_to_visit =
        owner_type_ == neighbor_type_ ? cycle_.size() : cycle_.size() / 2;
    const uint64_t steps = (walks_.length - 1) * cycle_.size() + steps_to_visit;
    for (uint64_t step = 0; step < steps && !nodes_.empty(); ++step) {
      // The first step turns each node into all of its walkers.
      const DrawPlan plan = {step == 0 ? walks_.count : 1, true, random.Next()};
      AG_RETURN_IF_ERROR(
          Draw(frontier, first, cycle_[step % cycle_.size()], plan));
      Move(step % cycle_.size() == steps_to_visit - 1, random);
    }
    return absl::OkStatus();
  }

  // Sets drawn_ to the next edges of the walkers.
  absl::Status Draw(const Frontier& frontier, size_t first, const Step& step,
                    const DrawPlan& plan) {
    AG_RETURN_IF_ERROR(CheckCancelled(frontier.cancelled));
    time_ranges_.clear();
    if (options_.time && step.order.time) {
      const SampledSubgraph& subgraph = builder_.subgraph();
      const std::span<const uint32_t> trees =
          subgraph.nodes[owner_type_].ids.trees().subspan(frontier.first_owner +
                                                          first);
      for (const uint32_t start : starts_) {
        time_ranges_.push_back(
            options_.time->RangeAt(subgraph.seed_times[trees[start]]));
      }
    }
    drawn_.Truncate(0);
    // There are at most kMaxVisits walkers, and none is part of the reply.
    const auto any_count = [](ByteCount) { return absl::OkStatus(); };
    return builder_.chooser().Choose({.snapshot = frontier.snapshot,
                                      .order = step.order,
                                      .nodes = nodes_,
                                      .first_owner = 0,
                                      .time_ranges = time_ranges_,
                                      .latest_only = false,
                                      .excluded = step.excluded,
                                      .check_edge_count = any_count,
                                      .cancelled = frontier.cancelled},
                                     plan, drawn_);
  }

  // Moves the walkers along drawn_. If that is a visit, some of them then stop.
  void Move(bool is_visit, Random& random) {
    const auto stop_below =
        static_cast<uint64_t>(is_visit ? walks_.stop_probability * 0x1p53 : 0);
    earlier_starts_.swap(starts_);
    starts_.resize(drawn_.size());
    nodes_.resize(drawn_.size());
    size_t kept = 0;
    for (size_t i = 0; i < drawn_.size(); ++i) {
      const uint32_t start = earlier_starts_[drawn_.owners[i]];
      const NodeId node = drawn_.neighbors[i];
      if (is_visit) {
        visited_[start * max_visits_ + num_visited_[start]++] = node;
      }
      starts_[kept] = start;
      nodes_[kept] = node;
      kept += random.Next() >> 11 < stop_below ? 0 : 1;
    }
    starts_.resize(kept);
    nodes_.resize(kept);
  }

  // Sets distinct_ to the nodes that the walks from `node` visited, and counts_
  // to how often. Visits to the node itself do not count.
  absl::Status Count(int64_t node, std::span<NodeId> visits) {
    const bool may_return = owner_type_ == neighbor_type_;
    AG_RETURN_IF_ERROR(distinct_.Start(
        builder_.snapshot().schema().node_types[neighbor_type_].count,
        std::span(&node, may_return ? 1 : 0)));
    AG_RETURN_IF_ERROR(distinct_.Assign(visits));
    counts_.assign(distinct_.nodes().size(), 0);
    for (const uint32_t index : visits) ++counts_[index];
    if (may_return) counts_[0] = 0;
    return absl::OkStatus();
  }

  // Appends an edge for each of the `fanout` nodes that have the largest
  // counts, with the largest first. This is a counting sort, so it keeps ties
  // in order.
  absl::Status AppendMostVisited(uint32_t owner, uint64_t fanout,
                                 ChosenEdges& out) {
    if (counts_.empty()) return absl::OkStatus();
    const uint32_t most = std::ranges::max(counts_);
    ranks_.assign(most + 1, 0);
    for (const uint32_t count : counts_) ++ranks_[most - count];
    std::exclusive_scan(ranks_.begin(), ranks_.end(), ranks_.begin(), 0U);
    const size_t begin = out.size();
    const size_t taken = std::min<uint64_t>(fanout, ranks_[most]);
    AG_RETURN_IF_ERROR(out.Resize(begin + taken));
    edge_visits_.resize(begin + taken);
    for (size_t i = 0; i < counts_.size(); ++i) {
      const size_t rank = ranks_[most - counts_[i]]++;
      if (rank >= taken) continue;
      out.owners[begin + rank] = owner;
      out.neighbors[begin + rank] = distinct_.nodes()[i];
      out.ids[begin + rank] = kNoEdgeId;
      edge_visits_[begin + rank] = counts_[i];
    }
    return absl::OkStatus();
  }

  SubgraphBuilder& builder_;
  const SamplingOptions& options_;
  const WalkOptions& walks_;
  const uint64_t max_visits_;  // Of the walks from one node.
  uint32_t owner_type_;
  uint32_t neighbor_type_;
  std::vector<Step> cycle_;
  std::vector<uint32_t> edge_visits_;

  // For each walker, its node, and the index in the block of the node that it
  // started from.
  std::vector<NodeId> nodes_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> earlier_starts_;
  std::vector<TimeRange> time_ranges_;
  ChosenEdges drawn_;
  // Each node of the block has max_visits_ slots here; see VisitsOf.
  Scratch<NodeId> visited_;
  std::vector<uint32_t> num_visited_;

  LocalIds distinct_{LocalIds::Table::kHashed};
  std::vector<uint32_t> counts_;  // One for each node of distinct_.
  std::vector<uint32_t> ranks_;
};

}  // namespace

std::vector<EdgeOrder> WalkCycle(const Schema& schema,
                                 const SamplingOptions& options,
                                 uint32_t edge_type) {
  std::vector<int64_t> path = {edge_type};
  if (options.walks && edge_type < options.walks->metapaths.size() &&
      !options.walks->metapaths[edge_type].empty()) {
    path = options.walks->metapaths[edge_type];
  }
  std::vector<EdgeOrder> cycle;
  cycle.reserve(2 * path.size());
  for (const int64_t type : path) {
    cycle.push_back(options.OrderOf(schema, type));
  }
  const EdgeTypeInfo& info = schema.edge_types[edge_type];
  if (info.src == info.dst) return cycle;
  const SamplingOptions back = {.direction = Opposite(options.direction),
                                .time = options.time,
                                .weight_attribute = options.weight_attribute};
  for (const int64_t type : std::views::reverse(path)) {
    cycle.push_back(back.OrderOf(schema, type));
  }
  return cycle;
}

absl::Status SampleByVisits(SubgraphBuilder& builder) {
  const SampleQuery& query = builder.query();
  const WalkOptions walks = query.options->walks.value_or(WalkOptions());
  const size_t edge_types = builder.snapshot().schema().edge_types.size();
  builder.UseVirtualEdges();
  std::vector<VisitSampler> samplers;
  samplers.reserve(edge_types);
  for (uint32_t type = 0; type < edge_types; ++type) {
    samplers.emplace_back(builder, walks, type);
  }
  for (size_t hop = 0; hop < query.options->hops(); ++hop) {
    for (uint32_t type = 0; type < edge_types; ++type) {
      // kAllNeighbors becomes the largest fanout.
      const auto fanout =
          static_cast<uint64_t>(query.options->fanout(type, hop));
      if (fanout == 0) continue;
      const Random random(Substream(query.random_seed, hop, type));
      AG_RETURN_IF_ERROR(builder.AddEdges(
          type, [&](const Frontier& frontier, ChosenEdges& out) {
            return samplers[type].Choose(frontier, fanout, random, out);
          }));
    }
    builder.EndHop();
  }
  for (uint32_t type = 0; type < edge_types; ++type) {
    const std::span<const uint32_t> visits = samplers[type].visits();
    AG_ASSIGN_OR_RETURN(const Buffer out,
                        builder.AddField({Kind::kEdge, type}, kVisits,
                                         DType::kInt64, {visits.size()}));
    std::ranges::copy(visits, out.As<int64_t>().begin());
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
