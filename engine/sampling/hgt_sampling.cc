#include "engine/sampling/hgt_sampling.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Draws indexes without replacement, in proportion to their weights. It is a
// binary tree of sums in an array: entry i has the children 2i and 2i + 1, and
// the second half of the array has the weights.
class SumTree {
 public:
  void Reset(size_t size, const auto& weight_of) {
    sums_.resize(2 * size);
    for (size_t i = 0; i < size; ++i) sums_[size + i] = weight_of(i);
    for (size_t i = size; i-- > 1;) AddChildren(i);
  }

  // Whether no weight is positive.
  bool empty() const { return sums_.empty() || sums_[1] == 0; }

  // Draws an index, and sets its weight to zero.
  size_t Take(Random& random) {
    const size_t size = sums_.size() / 2;
    double point = random.Fraction() * sums_[1];
    size_t leaf = 1;
    while (leaf < size) {
      leaf *= 2;
      // Rounding must never lead to a weight of zero.
      if (point >= sums_[leaf] && sums_[leaf + 1] > 0) point -= sums_[leaf++];
    }
    sums_[leaf] = 0;
    for (size_t i = leaf / 2; i > 0; i /= 2) AddChildren(i);
    return leaf - size;
  }

 private:
  void AddChildren(size_t i) { sums_[i] = sums_[2 * i] + sums_[2 * i + 1]; }

  std::vector<double> sums_;
};

// The budgets of the nodes of one type.
class Budgets {
 public:
  absl::Status Start(uint64_t num_nodes, std::span<const NodeId> seeds) {
    AG_RETURN_IF_ERROR(ids_.Start(num_nodes, {}));
    drawn_.assign(seeds.begin(), seeds.end());
    AG_RETURN_IF_ERROR(ids_.Assign(drawn_));
    budgets_.assign(ids_.nodes().size(), kInBatch);
    return absl::OkStatus();
  }

  // Shares a budget of 1 among the edges of each owner. It overwrites their
  // neighbors.
  absl::Status Add(const ChosenEdges& edges) {
    AG_RETURN_IF_ERROR(ids_.Assign(edges.neighbors.span()));
    budgets_.resize(ids_.nodes().size());
    for (size_t begin = 0, end = 0; begin < edges.size(); begin = end) {
      while (end < edges.size() && edges.owners[end] == edges.owners[begin]) {
        ++end;
      }
      const double share = 1 / static_cast<double>(end - begin);
      for (size_t i = begin; i < end; ++i) {
        budgets_[edges.neighbors[i]] += share;
      }
    }
    return absl::OkStatus();
  }

  // Draws up to `count` nodes for the batch. They are valid until the next
  // call.
  std::span<NodeId> Draw(uint64_t count, Random random) {
    tree_.Reset(budgets_.size(), [&](size_t i) {
      return budgets_[i] > 0 ? budgets_[i] * budgets_[i] : 0;
    });
    drawn_.clear();
    while (drawn_.size() < count && !tree_.empty()) {
      const size_t index = tree_.Take(random);
      budgets_[index] = kInBatch;
      drawn_.push_back(ids_.nodes()[index]);
    }
    return drawn_;
  }

 private:
  // The budget of a node of the batch. Adding to it leaves it as it is.
  static constexpr double kInBatch = -std::numeric_limits<double>::infinity();

  LocalIds ids_;                 // Numbers the nodes that have a budget.
  std::vector<double> budgets_;  // Indexed by those numbers.
  SumTree tree_;
  std::vector<NodeId> drawn_;
};

// Adds the budgets that the nodes of the frontier give. `drawn` is working
// memory.
absl::Status AddBudgets(SubgraphBuilder& builder, size_t hop,
                        std::span<Budgets> budgets, ChosenEdges& drawn) {
  const SampleQuery& query = builder.query();
  const Schema& schema = builder.snapshot().schema();
  for (uint32_t type = 0; type < schema.edge_types.size(); ++type) {
    // kAllNeighbors becomes the fanout of kTakeAll.
    const DrawPlan plan = {
        static_cast<uint64_t>(query.options->fanout(type, hop)), false,
        Substream(query.random_seed, hop, type)};
    drawn.Truncate(0);
    AG_RETURN_IF_ERROR(
        builder.AddEdges(type, [&](const Frontier& frontier, ChosenEdges&) {
          return builder.chooser().Choose(frontier, plan, drawn);
        }));
    const uint32_t reached =
        schema.edge_types[type].neighbor_type(query.options->direction);
    AG_RETURN_IF_ERROR(budgets[reached].Add(drawn));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SampleByBudgets(SubgraphBuilder& builder) {
  const SampleQuery& query = builder.query();
  const Schema& schema = builder.snapshot().schema();
  const auto& counts = query.options->node_counts;
  std::vector<Budgets> budgets(schema.node_types.size());
  for (uint32_t type = 0; type < budgets.size(); ++type) {
    AG_RETURN_IF_ERROR(
        budgets[type].Start(schema.node_types[type].count,
                            builder.subgraph().nodes[type].ids.nodes()));
  }
  ChosenEdges drawn;
  for (size_t hop = 0; hop < query.options->hops(); ++hop) {
    AG_RETURN_IF_ERROR(AddBudgets(builder, hop, budgets, drawn));
    for (uint32_t type = 0; type < counts.size(); ++type) {
      if (counts[type].empty()) continue;
      const Random random(Substream(~query.random_seed, hop, type));
      AG_RETURN_IF_ERROR(builder.AddNodes(
          type, budgets[type].Draw(counts[type][hop], random)));
    }
    builder.EndHop();
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
