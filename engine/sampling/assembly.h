// Copies a sampled subgraph into a Batch, as the fields that batch.h names.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_ASSEMBLY_H_
#define AETHERGRAPH_ENGINE_SAMPLING_ASSEMBLY_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/memory/scratch.h"
#include "engine/sampling/batch_builder.h"
#include "engine/sampling/link_seeds.h"
#include "engine/sampling/query.h"
#include "engine/sampling/reply_size.h"
#include "engine/sampling/sampled_subgraph.h"
#include "engine/store/snapshot.h"

namespace aethergraph {

// Adds the fields of `subgraph`, which was sampled for `query`, to `batch`.
class Assembler {
 public:
  Assembler(const Snapshot& snapshot, const SampleQuery& query,
            const SampledSubgraph& subgraph, BatchBuilder& batch)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        query_(query),
        options_(*query.options),
        subgraph_(subgraph),
        batch_(batch) {}

  // Adds an edge type's hop counts, edge index, edge ids and attributes. For a
  // bidirectional subgraph it merges in the reverse edges, and counts them in
  // `reply_size`.
  absl::Status WriteEdges(uint32_t edge_type, ReplySize& reply_size);

  // Adds a node type's hop counts, trees, node ids and attributes. `scratch` is
  // working memory.
  absl::Status WriteNodes(uint32_t node_type, Scratch<uint32_t>& scratch);

  // Adds the local ids of the links' ends.
  absl::Status WriteLinks(const LinkEnds& ends);

 private:
  absl::Status WriteBlockArrays(uint32_t edge_type, ReplySize& reply_size);
  // Adds the ids that users know the edges by, given the engine's own.
  absl::Status WriteEdgeIds(TypeId type, std::span<const uint64_t> ids);

  template <class Id>
  absl::Status WriteAttributes(TypeId type, std::span<const Id> ids);

  const Snapshot& snapshot_;
  const Schema& schema_;
  const SampleQuery& query_;
  const SamplingOptions& options_;
  const SampledSubgraph& subgraph_;
  BatchBuilder& batch_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_ASSEMBLY_H_
