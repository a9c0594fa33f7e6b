// A data directory stores a graph as a manifest, the index and column files
// that the manifest names, and logs of the writes made since. Index and column
// files are never modified. A save or checkpoint makes a new set of them,
// called a generation, which takes effect when one rename replaces the
// manifest. A checkpoint writes only the files that change. Older files and
// logs stay for as long as a tag names them.

#ifndef AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
#define AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/generation.h"
#include "engine/formats/read_options.h"
#include "engine/graph/static_graph.h"
#include "engine/os/file_system.h"

namespace aethergraph {

inline constexpr char kManifestFile[] = "MANIFEST";
// The folder of what only a primary or a follower needs. It is not backed up.
inline constexpr char kReplicationFolder[] = "replication";

struct MappedFile {
  Path path;
  Buffer bytes;
};

// What a data directory holds, before its logs are replayed.
struct DirectoryContents {
  StoredGraph stored;            // The graph as of the manifest's epoch.
  std::vector<MappedFile> logs;  // The logs of later writes, oldest first.
  uint64_t next_log = 0;         // The number to give the next new log.
  // The epoch at which the logs must end, if that is known.
  std::optional<uint64_t> last_epoch = std::nullopt;
  // Whether the first log has the changes that a checkpoint carried.
  bool has_carried_changes = false;
  // The rows that the files have. If a shard has opened those of a whole graph,
  // `stored` has only its own rows, but the logs still have all.
  Shard shard = {};
};

Path LogPath(const Path& directory, uint64_t number);

// Whether the path is a directory with a manifest.
bool IsDataDirectory(const Path& path);

absl::StatusOr<Manifest> ReadManifest(const Path& directory);

// Opens the current generation and its logs. The result is one consistent
// state, even while another process writes to the directory.
absl::StatusOr<DirectoryContents> ReadDataDirectory(const Path& directory,
                                                    const ReadOptions& options);

// Reads the changes that follow `generation`, up to the log `end_log`, and
// leaves the result's `stored` empty.
absl::StatusOr<DirectoryContents> ReadChanges(const Path& directory,
                                              const Manifest& generation,
                                              uint64_t end_log);

// Opens the generation and the logs of a tag.
absl::StatusOr<DirectoryContents> ReadTag(const Path& directory,
                                          const std::string& name,
                                          const ReadOptions& options);

// Returns the error for a name that no tag has.
absl::Status NoSuchTag(const std::string& name);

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

// The caller of the remaining functions must hold the directory's lock.

// Replaces the generation. If `first_log` is given, `stored` is a checkpoint of
// the logs below it, and the later logs, the tags and the unchanged files stay.
// Otherwise it is another graph, and all of them go.
absl::Status ReplaceGeneration(
    FileSystem& files, const Path& directory, const StoredGraph& stored,
    Indexes indexes, std::optional<uint64_t> first_log = std::nullopt);

// Replaces the manifest with what `edit` makes of it, and deletes the files
// that are then unused. `edit` finds the next number in `generation`, and may
// write files with that number.
absl::Status UpdateManifest(FileSystem& files, const Path& directory,
                            absl::FunctionRef<absl::Status(Manifest&)> edit);

// Durably deletes the files and logs that the manifest does not need. The two
// functions above do that too, but ignore a failure.
absl::Status DeleteUnusedFiles(FileSystem& files, const Path& directory);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
