// A graph as a directory: a manifest, and the index and column files that it
// names. Those files are never modified. A new state is a new generation of
// files, and takes effect when the manifest is replaced, by one rename.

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

struct DirectoryContents {
  StoredGraph stored;
  std::vector<MappedFile> logs;  // The writes since, in order.
  uint64_t next_log = 0;         // The number for a new one.
};

Path LogPath(const Path& directory, uint64_t number);

// Whether the path is a directory with a manifest.
bool IsDataDirectory(const Path& path);

// One consistent state, even while another process writes.
absl::StatusOr<DirectoryContents> ReadDataDirectory(const Path& directory,
                                                    const ReadOptions& options);

// Likewise, as the files that hold it.
absl::StatusOr<std::vector<MappedFile>> MapDataDirectory(const Path& directory);

// Whether WriteDataDirectory would accept this existing path now.
absl::Status CheckReplaceable(const Path& directory);

// Creates the directory, or replaces the graph in it. Refuses a directory that
// holds something else.
absl::Status WriteDataDirectory(FileSystem& files, const Path& directory,
                                const StoredGraph& stored, Indexes indexes);

// As WriteDataDirectory, for whoever holds the directory's lock. The logs
// before `first_log`, by default all of them, are obsolete, and are deleted.
absl::Status ReplaceGeneration(
    FileSystem& files, const Path& directory, const StoredGraph& stored,
    Indexes indexes, std::optional<uint64_t> first_log = std::nullopt);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
