// Reads and writes a generation: the index and column files that one manifest
// names.

#ifndef AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_
#define AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/manifest.h"
#include "engine/formats/read_options.h"
#include "engine/formats/stored_files.h"
#include "engine/graph/static_graph.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// The prefix of every file of a generation and of every log. We may delete
// files that have it; users may keep other files in the same directory.
inline constexpr char kFilePrefix[] = "aeth-";

// A graph together with the state of its writer that a manifest records.
struct StoredGraph {
  StaticGraph graph;
  uint64_t epoch = 0;
  std::vector<Receipt> receipts = {};
  Cursors cursors = {};
  // The files that its arrays, or those of the base it was merged from, are in.
  StoredFiles files = {};
};

// Refuses a directory whose files have other rows than are wanted.
absl::Status CheckHolds(const Path& directory, Shard stored, Shard wanted);

// Opens the files that `manifest` names, and checks that they match it. From
// those of a whole graph, it takes the rows of `options.shard`.
absl::StatusOr<StoredGraph> ReadGeneration(const Path& directory,
                                           const Manifest& manifest,
                                           const ReadOptions& options);

// Writes and syncs the files of a new generation. Returns the manifest that
// names them, which the caller must still write. It also names those of `kept`,
// which must be in the directory, whose arrays the graph still has.
absl::StatusOr<Manifest> WriteGeneration(
    FileSystem& files, const Path& directory, uint64_t generation,
    const StoredGraph& stored, Indexes indexes, const StoredFiles& kept = {});

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_
