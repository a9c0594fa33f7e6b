#ifndef AETHERGRAPH_ENGINE_SAMPLING_BATCH_H_
#define AETHERGRAPH_ENGINE_SAMPLING_BATCH_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

// A sampled batch has these int64 arrays for each node type. kNodeIds lists the
// nodes, seeds first. In a disjoint batch, kTrees has the position of the seed
// or link from which each node was reached.
inline constexpr std::string_view kNodeIds = "n_id";
inline constexpr std::string_view kTrees = "batch";
// It has these for each edge type. kEdgeIndex has the shape (2, edges), and
// holds positions in kNodeIds.
inline constexpr std::string_view kEdgeIndex = "edge_index";
inline constexpr std::string_view kEdgeIds = "e_id";
// For every type, how many nodes or edges each hop added; the seeds count as
// hop 0. Induced and bidirectional edges belong to no hop, and have no counts.
inline constexpr std::string_view kHopCounts = "hop_counts";
// If the options ask for blocks, where the edges of each node that drew any
// start, and a float32 one for each edge. With the edges' other ends, these
// make a CSR.
inline constexpr std::string_view kBlockOffsets = "block_offsets";
inline constexpr std::string_view kBlockValues = "block_values";
// For the type of the links, their ends as positions in kNodeIds, followed by
// the ends of the negatives.
inline constexpr std::string_view kLinkSources = "link_src";
inline constexpr std::string_view kLinkDestinations = "link_dst";
// A loader adds the positions of the batch's seeds or links among its inputs.
inline constexpr std::string_view kInputIds = "input_id";

// The answer to a PartitionsQuery has these for each node type; see NodeOrder.
inline constexpr std::string_view kOrder = "order";
inline constexpr std::string_view kPartitions = "partitions";
// The answer to a TemporalNeighborsQuery has these for each hop.
inline constexpr std::array<std::string_view, 3> kTemporalTables = {
    "n_id", "time", "e_id"};
// The array that answers any other query.
inline constexpr std::string_view kResult = "result";
// The answer to an ExternalIdsQuery also says where each text id ends.
inline constexpr std::string_view kEnds = "ends";
inline constexpr std::string_view kHasId = "has_id";

// One array of a Batch.
struct Field {
  TypeId type;
  std::string name;
  bool is_attribute = false;  // Attributes have a namespace of their own.
  Array array;
};

// The answer to any query: a small table of flat arrays. Each array is
// writable, owns its memory apart from the others, and outlives whatever made
// it.
struct Batch {
  uint64_t epoch = 0;  // The epoch of the snapshot that was read.
  absl::InlinedVector<Field, 12> fields;
  // The run that made the epoch, if a shard answered; see Lineage.
  uint64_t run = 0;

  // These return null if the batch has no such array.
  const Array* Find(TypeId type, std::string_view name,
                    bool is_attribute = false) const {
    const auto found = std::ranges::find_if(fields, [&](const Field& field) {
      return field.type == type && field.name == name &&
             field.is_attribute == is_attribute;
    });
    return found == fields.end() ? nullptr : &found->array;
  }
  const Array* FindAttribute(TypeId type, std::string_view name) const {
    return Find(type, name, true);
  }
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_BATCH_H_
