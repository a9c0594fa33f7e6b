// The edge log of the Rust AetherGraph, which we only read. See
// docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"

namespace aethergraph {

// The graph that replaying it gives, at the epoch of its last record.
absl::StatusOr<StoredGraph> ReadAgwal(const Path& path, uint64_t num_nodes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_AGWAL_H_
