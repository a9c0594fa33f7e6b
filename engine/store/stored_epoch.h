#ifndef AETHERGRAPH_ENGINE_STORE_STORED_EPOCH_H_
#define AETHERGRAPH_ENGINE_STORE_STORED_EPOCH_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Returns the epoch that the graph at `path` would have if it were opened now,
// without replaying its logs.
absl::StatusOr<uint64_t> StoredEpoch(const Path& path);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_STORED_EPOCH_H_
