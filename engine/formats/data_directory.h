// A graph as a directory: a manifest, and the index and column files that it
// names. Those files are never modified. A new state is a new generation of
// files, and takes effect when the manifest is replaced, by one rename.

#ifndef AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
#define AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/file_system.h"
#include "engine/formats/read_options.h"
#include "engine/graph/static_graph.h"

namespace aethergraph {

struct StoredGraph {
  StaticGraph graph;
  uint64_t epoch = 0;
};

absl::StatusOr<StoredGraph> ReadDataDirectory(const Path& directory,
                                              const ReadOptions& options);

// Creates the directory, or replaces the graph in it. Refuses a directory that
// holds something else.
absl::Status WriteDataDirectory(FileSystem& files, const Path& directory,
                                const StoredGraph& stored, Indexes indexes);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_DATA_DIRECTORY_H_
