// Multi-hop neighbor sampling, as in GraphSAGE (Hamilton, Ying and Leskovec,
// NeurIPS 2017), for any number of node and edge types.
//
// A large graph is bound by memory latency, so each hop runs as four passes
// over the whole frontier, each a tight loop that keeps many misses in flight:
//
//   locate the rows -> draw positions -> fetch neighbors -> number the nodes
//
// After the first, the hop's size is known exactly, so it can be refused or
// given room at once. With seeds [4, 1] and edges 0>1 and 3>0, two hops give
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
#include "engine/base/scratch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/local_ids.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// Working memory for one thread. Once it has grown to the size of its batches,
// sampling allocates nothing.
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
    Scratch<uint32_t> owners;  // The local id of the node that drew the edge,
    Scratch<uint32_t> neighbors;  // and that of the node at its other end.
    Scratch<uint64_t> ids;
    std::vector<uint64_t> hop_counts;
  };

  class Run;

  std::vector<Nodes> nodes_;  // By type.
  std::vector<Edges> edges_;
  Scratch<Row> rows_;
  LiveRows live_rows_;
  Scratch<uint64_t> seen_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_
