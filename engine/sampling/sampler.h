// Multi-hop neighbor sampling, as in GraphSAGE (Hamilton, Ying and Leskovec,
// NeurIPS 2017), from nodes or links, for any number of node and edge types.
//
// Each hop chooses the frontier's edges (chooser.h), and then numbers the nodes
// that they reach (local_ids.h). With seeds [4, 1] and edges 0>1 and 3>0, two
// hops give
//
//   n_id = [4, 1, 0, 3]    edge_index = [[2, 3], [1, 2]]
//
// Nodes and edges are in hop order, and edges point the way they do in the
// graph.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/chooser.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/query.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Working memory for one thread. Once it has grown to the size of its batches,
// sampling from nodes allocates nothing.
class Sampler {
 public:
  absl::StatusOr<Batch> Sample(const Snapshot& snapshot,
                               const SampleQuery& query,
                               const ReadContext& context);

 private:
  struct Nodes {
    LocalIds ids;
    std::vector<uint64_t> hop_counts;
    size_t frontier_begin = 0;
  };

  struct Edges {
    ChosenEdges chosen;
    std::vector<uint64_t> hop_counts;
    PairSet excluded;
  };

  class Run;

  std::vector<Nodes> nodes_;  // By type.
  std::vector<Edges> edges_;
  Chooser chooser_;
  Scratch<int64_t> seed_times_;  // By tree.
  Scratch<TimeRange> ranges_;    // By node of the frontier.
  Scratch<uint32_t> trees_;      // By edge of the hop.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_
