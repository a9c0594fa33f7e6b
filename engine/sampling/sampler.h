// Answers a SampleQuery by running a sampling algorithm on a SubgraphBuilder.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_
#define AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/query.h"
#include "engine/sampling/subgraph_builder.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Adds edges, nodes or fields to a subgraph that holds only the query's seeds.
using SamplingAlgorithm = absl::FunctionRef<absl::Status(SubgraphBuilder&)>;

// Owns the working memory for sampling, so only one thread at a time may use
// it. Once that memory has grown to the size of the batches, plain neighbor
// sampling from nodes allocates nothing.
class Sampler {
 public:
  // Samples by the query's method.
  absl::StatusOr<Batch> Sample(const Snapshot& snapshot,
                               const SampleQuery& query,
                               const ReadContext& context);

  // Samples with `algorithm`, which is called only if the query is valid.
  absl::StatusOr<Batch> Sample(const Snapshot& snapshot,
                               const SampleQuery& query,
                               const ReadContext& context,
                               SamplingAlgorithm algorithm);

 private:
  SubgraphBuilder::Memory memory_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_SAMPLER_H_
