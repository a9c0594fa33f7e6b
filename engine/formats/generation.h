// The index and column files that one manifest names.

#ifndef AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_
#define AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/manifest.h"
#include "engine/formats/read_options.h"
#include "engine/graph/static_graph.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Files that start so are ours to delete; users may keep others beside them.
inline constexpr char kFilePrefix[] = "aeth-";

struct StoredGraph {
  StaticGraph graph;
  uint64_t epoch = 0;
  std::vector<Receipt> receipts = {};
  Cursors cursors = {};
};

absl::StatusOr<StoredGraph> ReadGeneration(const Path& directory,
                                           const Manifest& manifest,
                                           const ReadOptions& options);

// Writes and syncs the files, and returns the manifest for them.
absl::StatusOr<Manifest> WriteGeneration(FileSystem& files,
                                         const Path& directory,
                                         uint64_t generation,
                                         const StoredGraph& stored,
                                         Indexes indexes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GENERATION_H_
