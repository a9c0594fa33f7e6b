// The nodes and edges that have been sampled so far for one batch.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SAMPLED_SUBGRAPH_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SAMPLED_SUBGRAPH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/memory/scratch.h"
#include "engine/sampling/frontier.h"
#include "engine/sampling/local_ids.h"

namespace aethergraph {

// seeding.h starts a subgraph, SubgraphBuilder grows it, and assembly.h copies
// it into a Batch. Its memory is reused for the next batch.
struct SampledSubgraph {
  struct Nodes {
    LocalIds ids;
    // The number of seeds, and then of the nodes that each ended hop added.
    std::vector<uint64_t> hop_counts;
    // The frontier is the hop_counts.back() nodes from this local id on.
    size_t frontier_begin = 0;
  };

  struct Edges {
    ChosenEdges chosen;
    // The number of edges that each ended hop added.
    std::vector<uint64_t> hop_counts;
    size_t hop_begin = 0;  // The index of the current hop's first edge.
    PairSet excluded;      // See Frontier::excluded.
  };

  std::vector<Nodes> nodes;  // Indexed by node type.
  std::vector<Edges> edges;  // Indexed by edge type.
  // The time of each tree's seed. Empty unless the query samples by time.
  Scratch<int64_t> seed_times;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SAMPLED_SUBGRAPH_H_
