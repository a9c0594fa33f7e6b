// Reads AGWAL, the edge log of the Rust AetherGraph. We never write it. See
// docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"

namespace aethergraph {

// Replays the log into a graph of `num_nodes` nodes, without repeated edges.
// The graph's epoch is the highest of any record.
absl::StatusOr<StoredGraph> ReadAgwal(const Path& path, uint64_t num_nodes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_
