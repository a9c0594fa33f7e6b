// A data directory stores a graph as a manifest, the index and column files
// that the manifest names, and logs of the writes made since. Index and column
// files are never modified. A save or checkpoint writes a new set of them,
// called a generation, which takes effect when one rename replaces the
// manifest.

#ifndef AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
#define AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/generation.h"
#include "engine/formats/read_options.h"
#include "engine/graph/static_graph.h"
#include "engine/os/file_system.h"

namespace aethergraph {

struct MappedFile {
  Path path;
  Buffer bytes;
};

// What a data directory holds, before its logs are replayed.
struct DirectoryContents {
  StoredGraph stored;            // The graph as of the manifest's epoch.
  std::vector<MappedFile> logs;  // The logs of later writes, oldest first.
  uint64_t next_log = 0;         // The number to give the next new log.
};

Path LogPath(const Path& directory, uint64_t number);

// Whether the path is a directory with a manifest.
bool IsDataDirectory(const Path& path);

// Opens the current generation and its logs. The result is one consistent
// state, even while another process writes to the directory.
absl::StatusOr<DirectoryContents> ReadDataDirectory(const Path& directory,
                                                    const ReadOptions& options);

// Maps the manifest, the files that it names and the logs, for copying. They
// are one consistent state, even while another process writes to the directory.
absl::StatusOr<std::vector<MappedFile>> MapDataDirectory(const Path& directory);

// Returns an error if WriteDataDirectory would refuse this existing directory
// now, because it is locked or holds something other than a graph.
absl::Status CheckReplaceable(const Path& directory);

// Creates the directory, or replaces the graph in it. Refuses a directory that
// holds something else.
absl::Status WriteDataDirectory(FileSystem& files, const Path& directory,
                                const StoredGraph& stored, Indexes indexes);

// Replaces the graph in a directory whose lock the caller holds. Deletes the
// old generation and the logs numbered below `first_log`, which by default is
// all of them.
absl::Status ReplaceGeneration(
    FileSystem& files, const Path& directory, const StoredGraph& stored,
    Indexes indexes, std::optional<uint64_t> first_log = std::nullopt);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
