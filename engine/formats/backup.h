// Copies a stored graph file by file, so that the copy can be opened without a
// restore step. ReadBackup and WriteBackup may run in different processes.

#ifndef AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_
#define AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/formats/generation.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Receives the next bytes of the file called `name`. The name is empty if the
// graph is a bare file (see graph_io.h).
using FileSink = absl::FunctionRef<absl::Status(std::string_view name,
                                                std::span<const std::byte>)>;

// Passes one file to `sink`, in pieces of at most `piece_bytes`.
absl::Status SendFile(const Path& file, const Buffer& bytes, size_t piece_bytes,
                      FileSink sink);

// Passes the files of the graph at `graph` to `sink`, one after another, in
// pieces of at most `piece_bytes`. An empty file is one empty piece. The files
// are a consistent state with every write acknowledged so far, even if the
// graph is being written or checkpointed meanwhile. A shard is refused, since
// its copy could not restore the graph.
absl::Status ReadBackup(const Path& graph, size_t piece_bytes, FileSink sink);

// Does the same with the files that saving `stored` would make.
absl::Status ReadBackup(const StoredGraph& stored, size_t piece_bytes,
                        FileSink sink);

// Calls `read` with a sink, and stores the files that the sink receives at
// `target`, which must not exist. The copy appears whole and synced, or not at
// all.
absl::Status WriteBackup(const Path& target,
                         absl::FunctionRef<absl::Status(FileSink)> read,
                         FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_BACKUP_H_
