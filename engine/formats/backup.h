// Copies a stored graph file by file, so that the copy opens as it is. The two
// halves may be in different processes.

#ifndef AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_
#define AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Takes the next bytes of a file. A bare file has no name.
using FileSink = absl::FunctionRef<absl::Status(std::string_view name,
                                                std::span<const std::byte>)>;

// One state of the graph, with every write acknowledged so far, even while it
// is being written or checkpointed. Each file comes in one piece or more.
absl::Status ReadBackup(const Path& graph, size_t piece_bytes, FileSink sink);

// All or nothing, and synced. `target` must not exist.
absl::Status WriteBackup(const Path& target,
                         absl::FunctionRef<absl::Status(FileSink)> read,
                         FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_
