#ifndef AETHERGRAPH_ENGINE_SAMPLING_BATCH_H_
#define AETHERGRAPH_ENGINE_SAMPLING_BATCH_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "engine/graph/schema.h"
#include "engine/memory/array.h"

namespace aethergraph {

// The int64 arrays of a sampled batch. For each node type:
inline constexpr std::string_view kNodeIds = "n_id";  // Seeds first.
// In a disjoint batch, the seed or the link from which each node was reached.
inline constexpr std::string_view kTrees = "batch";
// For each edge type:
// (2, edges), as positions in n_id.
inline constexpr std::string_view kEdgeIndex = "edge_index";
inline constexpr std::string_view kEdgeIds = "e_id";
// For both: how many each hop added. For nodes, the seeds count as hop 0. Edges
// that a subgraph type has replaced have none.
inline constexpr std::string_view kHopCounts = "hop_counts";
// For the type of the links: their ends as positions in n_id, then the
// negatives'.
inline constexpr std::string_view kLinkSources = "link_src";
inline constexpr std::string_view kLinkDestinations = "link_dst";
// From a loader, for the type of the seeds or links: their positions in its
// own.
inline constexpr std::string_view kInputIds = "input_id";

// The answer to a PartitionsQuery, for each node type; see NodeOrder.
inline constexpr std::string_view kOrder = "order";
inline constexpr std::string_view kPartitions = "partitions";
// The array that answers any other query.
inline constexpr std::string_view kResult = "result";
// With it, for an ExternalIdsQuery.
inline constexpr std::string_view kEnds = "ends";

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
  uint64_t epoch = 0;  // Of the snapshot that was read.
  absl::InlinedVector<Field, 12> fields;

  // Null if absent.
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
