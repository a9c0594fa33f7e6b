// The work that all sampling algorithms share. An algorithm only chooses edges
// or nodes; the builder seeds the subgraph, gives its nodes local ids, enforces
// the size limits, and turns the result into a Batch.
//
// This algorithm draws two edges of type 0 for each seed:
//
//   absl::Status DrawTwo(SubgraphBuilder& builder) {
//     const DrawPlan plan = {2, false, builder.query().random_seed};
//     return builder.AddEdges(0, [&](const Frontier& from, ChosenEdges& out) {
//       return builder.chooser().Choose(from, plan, out);
//     });
//   }
//
// Sampler::Sample(snapshot, query, context, DrawTwo) runs it. See
// neighbor_sampling.cc for an algorithm with several hops and edge types.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SUBGRAPH_BUILDER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SUBGRAPH_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/chooser.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/link_seeds.h"
#include "engine/sampling/query.h"
#include "engine/sampling/reply_size.h"
#include "engine/sampling/sampled_subgraph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Builds one batch: call Start, then the methods that add to the subgraph, then
// Finish. Sampler makes the first and the last call for an algorithm. After an
// error the builder must be discarded, but its Memory can be used again.
class SubgraphBuilder {
 public:
  // The working memory that one thread reuses from batch to batch.
  struct Memory {
    SampledSubgraph subgraph;
    Chooser chooser;
    Scratch<TimeRange> time_ranges;  // One for each node of a frontier.
    Scratch<uint32_t> trees;         // One for each edge just chosen.
  };

  // A function that appends edges of the frontier's nodes to the list, and
  // leaves the edges already in it alone. It must not call AddEdges, AddNodes
  // or EndHop.
  using ChooseEdges =
      absl::FunctionRef<absl::Status(const Frontier&, ChosenEdges&)>;

  // The arguments must outlive the builder.
  SubgraphBuilder(const Snapshot& snapshot, const SampleQuery& query,
                  const ReadContext& context, Memory& memory);

  // Checks the query and adds its seeds, which become the first frontier.
  absl::Status Start();

  // Calls `choose` with the frontier of `edge_type`, and adds the edges that it
  // chooses and the nodes that they reach to the current hop.
  absl::Status AddEdges(uint32_t edge_type, ChooseEdges choose);

  // Adds those of `nodes` that are new to the current hop, without any edges,
  // and replaces each of `nodes` with its local id. The nodes must exist in the
  // graph. In a disjoint batch, nodes[i] joins the tree trees[i].
  absl::Status AddNodes(uint32_t node_type, std::span<NodeId> nodes,
                        std::span<const uint32_t> trees = {});

  // Ends the current hop. The nodes that it added become the next frontier.
  void EndHop();

  // Adds an array of the algorithm's own to the batch, and returns it to be
  // filled but never read; see BatchBuilder. An array with a row for each
  // chosen edge lines up with the batch's edges only under
  // Subgraph::kDirectional, because the other kinds of subgraph replace the
  // edges.
  absl::StatusOr<Buffer> AddField(TypeId type, std::string_view name,
                                  DType dtype, Shape shape);

  // Declares that the chosen edges are the algorithm's own, and not the
  // graph's. Their ids must be kNoEdgeId. The batch has no attributes
  // for them.
  void UseVirtualEdges() { edges_are_stored_ = false; }

  // Ends the current hop if one has begun, induces or reverses edges as the
  // options ask, and returns the batch with its attributes.
  absl::StatusOr<Batch> Finish() &&;

  const Snapshot& snapshot() const { return snapshot_; }
  const SampleQuery& query() const { return query_; }
  const SampledSubgraph& subgraph() const { return memory_.subgraph; }
  // Draws or lists the eligible edges of a frontier, for use in ChooseEdges.
  Chooser& chooser() { return memory_.chooser; }

 private:
  SampledSubgraph::Nodes& OwnersOf(uint32_t edge_type) const;
  uint32_t NeighborType(uint32_t edge_type) const;

  // Has `choose` append edges for the `count` owners from the local id `first`
  // on. In a disjoint batch, sets memory_.trees to the trees of those edges.
  absl::Status Choose(const EdgeOrder& order, uint32_t first, size_t count,
                      ChooseEdges choose);

  // Replaces the type's edges with all eligible edges among the batch's nodes.
  absl::Status Induce(uint32_t edge_type);

  // Adds the edges of every type to the batch.
  absl::Status WriteEdges();

  const Snapshot& snapshot_;
  const Schema& schema_;
  const SampleQuery& query_;
  const SamplingOptions& options_;
  const ReadContext& context_;
  Memory& memory_;
  ReplySize reply_size_;
  BatchBuilder batch_;
  LinkEnds link_ends_;
  // Whether AddEdges or AddNodes has been called since the last hop ended.
  bool hop_has_begun_ = false;
  bool edges_are_stored_ = true;  // See UseVirtualEdges.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SUBGRAPH_BUILDER_H_
