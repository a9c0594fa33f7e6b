// Makes the files with which a shard starts to follow a whole graph.

#ifndef AETHERGRAPH_ENGINE_STORE_SHARD_BACKUP_H_
#define AETHERGRAPH_ENGINE_STORE_SHARD_BACKUP_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "engine/formats/backup.h"
#include "engine/graph/shard.h"

namespace aethergraph {

// The MemoryBudget under which a frame of the log is filtered for one shard.
inline constexpr uint64_t kMemoryToFilter = uint64_t{64} << 20;

// Does what ReadBackup does for a data directory, but its columns, logs and
// tags have only the rows of `shard`. They are filtered as they are passed on.
absl::Status ReadShardBackup(const Path& directory, Shard shard,
                             size_t piece_bytes, FileSink sink);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_SHARD_BACKUP_H_
