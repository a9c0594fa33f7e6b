#include "engine/sampling/random_walks.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/sampling/edge_finder.h"
#include "engine/sampling/uniform_walks.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {
namespace {

constexpr size_t kWalksInBlock = 2048;
constexpr uint64_t kMaxProposals = 32;

SamplingOptions OptionsOf(const RandomWalksQuery& query) {
  return {.direction = Direction::kOut,
          .weight_attribute = query.weight_attribute};
}

bool IsBiased(const RandomWalksQuery& query) {
  return query.p != 1 || query.q != 1;
}

// Returns the edge types of the metapath that the walks are long enough for.
std::span<const int64_t> FollowedTypes(const RandomWalksQuery& query) {
  return query.edge_types.first(
      std::min<size_t>(query.length, query.edge_types.size()));
}

absl::Status Check(const RandomWalksQuery& query, const Schema& schema) {
  AG_RETURN_IF_ERROR(CheckMetapath(schema, query.edge_types, Direction::kOut,
                                   query.length, query.starts));
  AG_RETURN_IF_ERROR(OptionsOf(query).Check(schema));
  for (const double parameter : {query.p, query.q}) {
    if (parameter >= 1e-100 && parameter <= 1e100) continue;
    return Invalid("p and q must be positive and finite, not ", parameter);
  }
  if (IsBiased(query) && query.edge_types.size() > 1) {
    return Invalid("p and q need walks along one edge type");
  }
  return absl::OkStatus();
}

// Takes weighted or biased steps, for one block of walks after another.
class Walks {
 public:
  Walks(const Snapshot& snapshot, const RandomWalksQuery& query,
        const ReadContext& context, Stepper& stepper)
      : snapshot_(snapshot),
        query_(query),
        context_(context),
        stepper_(stepper),
        options_(OptionsOf(query)),
        largest_bias_(std::max({1 / query.p, 1.0, 1 / query.q})) {}

  // Writes all the walks to `out`.
  absl::Status WalkAll(std::span<int64_t> out) {
    if (IsBiased(query_)) {
      AG_ASSIGN_OR_RETURN(finder_,
                          EdgeFinder::Of(snapshot_, query_.edge_types[0]));
    }
    const uint64_t width = uint64_t{query_.length} + 1;
    const size_t count = query_.starts.size();
    for (size_t first = 0; first < count; first += kWalksInBlock) {
      const size_t size = std::min(kWalksInBlock, count - first);
      AG_RETURN_IF_ERROR(Walk(query_.starts.subspan(first, size),
                              Substream(query_.random_seed, first),
                              out.subspan(first * width, size * width)));
    }
    return absl::OkStatus();
  }

 private:
  struct Walker {
    Walker To(NodeId next) const { return {index, node, next}; }

    uint32_t index;  // In the block.
    NodeId previous;
    NodeId node;
  };

  // Writes the walks from `starts` to `out`.
  absl::Status Walk(std::span<const int64_t> starts, uint64_t random_seed,
                    std::span<int64_t> out) {
    const size_t width = size_t{query_.length} + 1;
    std::ranges::fill(out, -1);
    moved_.clear();
    for (uint32_t i = 0; i < starts.size(); ++i) {
      moved_.push_back({i, 0, static_cast<NodeId>(starts[i])});
      out[i * width] = starts[i];
    }
    for (uint64_t step = 0; step < query_.length && !moved_.empty(); ++step) {
      AG_RETURN_IF_ERROR(Step(step, Substream(random_seed, step)));
      for (const Walker& walker : moved_) {
        out[walker.index * width + step + 1] = walker.node;
      }
    }
    return absl::OkStatus();
  }

  // Moves each of moved_ one step on, and drops those at a dead end.
  absl::Status Step(uint64_t step, uint64_t random_seed) {
    const EdgeOrder order = options_.OrderOf(
        snapshot_.schema(), query_.edge_types[step % query_.edge_types.size()]);
    const bool biased = finder_.has_value() && step > 0;
    Random random(random_seed);
    refused_.swap(moved_);
    moved_.clear();
    for (uint64_t i = 0; i < kMaxProposals && !refused_.empty(); ++i) {
      proposing_.swap(refused_);
      refused_.clear();
      nodes_.resize(proposing_.size());
      std::ranges::transform(proposing_, nodes_.begin(), &Walker::node);
      AG_RETURN_IF_ERROR(stepper_.Step({snapshot_, order, nodes_},
                                       {1, true, random.Next()}, context_));
      AG_RETURN_IF_ERROR(biased ? AcceptSome(random) : AcceptAll());
    }
    for (const Walker& walker : refused_) {
      AG_RETURN_IF_ERROR(WeighAllEdges(walker, order, random));
    }
    return absl::OkStatus();
  }

  absl::Status AcceptAll() {
    const ChosenEdges& edges = stepper_.chosen();
    moved_.resize(edges.size());
    for (size_t i = 0; i < edges.size(); ++i) {
      moved_[i] = proposing_[edges.owners[i]].To(edges.neighbors[i]);
    }
    return absl::OkStatus();
  }

  absl::Status AcceptSome(Random& random) {
    const ChosenEdges& edges = stepper_.chosen();
    const double least = std::min(1.0, 1 / query_.q);
    for (size_t i = 0; i < edges.size(); ++i) {
      const Walker& walker = proposing_[edges.owners[i]];
      const NodeId next = edges.neighbors[i];
      const double needed = random.Fraction() * largest_bias_;
      // Most proposals are settled without looking for an edge.
      double bias = least;
      if (next == walker.previous) {
        bias = BiasOf(walker, next, /*near=*/false);
      } else if (needed >= least && query_.q != 1 && finder_) {
        // Looking for an edge may scan a long row.
        AG_RETURN_IF_ERROR(CheckCancelled(context_.cancelled));
        AG_ASSIGN_OR_RETURN(const bool near,
                            finder_->Has(walker.previous, next));
        bias = BiasOf(walker, next, near);
      }
      if (needed < bias) {
        moved_.push_back(walker.To(next));
      } else {
        refused_.push_back(walker);
      }
    }
    return absl::OkStatus();
  }

  // `near` says whether the previous node has an edge to `next`.
  double BiasOf(const Walker& walker, NodeId next, bool near) const {
    if (next == walker.previous) return 1 / query_.p;
    return near ? 1 : 1 / query_.q;
  }

  // Draws the step of a walker whose node has an edge that can be drawn.
  absl::Status WeighAllEdges(const Walker& walker, const EdgeOrder& order,
                             Random& random) {
    AG_RETURN_IF_ERROR(stepper_.Step(
        {snapshot_, {order.type, order.direction}, {&walker.previous, 1}},
        kTakeAll, context_));
    const std::span<const NodeId> reached = stepper_.chosen().neighbors.span();
    nodes_.assign(reached.begin(), reached.end());
    std::ranges::sort(nodes_);
    AG_RETURN_IF_ERROR(stepper_.Step({snapshot_, order, {&walker.node, 1}},
                                     kTakeAll, context_));
    AG_ASSIGN_OR_RETURN(const std::span<RowEdge> edges, stepper_.AsRowEdges());
    std::span<const double> weights;
    if (order.weight) {
      AG_ASSIGN_OR_RETURN(
          weights, stepper_.values().Weights(snapshot_, *order.weight, edges));
    }
    // Each edge replaces the choice so far with its share of the total so far.
    const double unit = weights.empty() ? 1 : std::ranges::max(weights);
    double total = 0;
    NodeId next = 0;
    for (size_t i = 0; i < edges.size(); ++i) {
      const NodeId end = edges[i].neighbor;
      double share =
          BiasOf(walker, end, std::ranges::binary_search(nodes_, end));
      if (!weights.empty()) share *= weights[i] / unit;
      total += share;
      if (random.Fraction() * total < share) next = end;
    }
    moved_.push_back(walker.To(next));
    return absl::OkStatus();
  }

  const Snapshot& snapshot_;
  const RandomWalksQuery& query_;
  const ReadContext& context_;
  Stepper& stepper_;
  const SamplingOptions options_;
  const double largest_bias_;
  std::optional<EdgeFinder> finder_;  // Set if steps are biased.
  std::vector<Walker> proposing_;
  std::vector<Walker> refused_;
  std::vector<Walker> moved_;
  std::vector<NodeId> nodes_;
};

absl::Status Walk(const Snapshot& snapshot, const RandomWalksQuery& query,
                  const ReadContext& context, Stepper& stepper,
                  std::span<int64_t> out) {
  if (IsBiased(query) || query.weight_attribute) {
    return Walks(snapshot, query, context, stepper).WalkAll(out);
  }
  std::vector<Adjacency> path;
  for (const int64_t type : FollowedTypes(query)) {
    AG_ASSIGN_OR_RETURN(
        const Adjacency edges,
        snapshot.Edges(type, Direction::kOut, context.cancelled));
    path.push_back(edges);
  }
  return WalkUniformly(path, query.starts, query.length, query.random_seed,
                       context.cancelled, out);
}

}  // namespace

absl::StatusOr<Batch> LookUp(const Snapshot& snapshot,
                             const RandomWalksQuery& query,
                             const ReadContext& context, Stepper& stepper) {
  AG_RETURN_IF_ERROR(Check(query, snapshot.schema()));
  const uint64_t width = uint64_t{query.length} + 1;
  const size_t count = query.starts.size();
  AG_RETURN_IF_ERROR(
      context.CheckReplySize(ByteCount{count} * width * sizeof(int64_t)));
  BatchBuilder batch(snapshot, context);
  AG_ASSIGN_OR_RETURN(
      const Buffer out,
      batch.Add({Kind::kEdge, static_cast<uint32_t>(query.edge_types[0])},
                kResult, DType::kInt64, {count, width}));
  AG_RETURN_IF_ERROR(
      Walk(snapshot, query, context, stepper, out.As<int64_t>()));
  return std::move(batch).Finish();
}

absl::Status PrepareIndexes(const Snapshot& snapshot,
                            const RandomWalksQuery& query,
                            Cancelled cancelled) {
  const Schema& schema = snapshot.schema();
  AG_RETURN_IF_ERROR(Check(query, schema));
  const SamplingOptions options = OptionsOf(query);
  for (const int64_t type : FollowedTypes(query)) {
    AG_RETURN_IF_ERROR(
        OrderedEdges::Of(snapshot, options.OrderOf(schema, type), cancelled)
            .status());
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
