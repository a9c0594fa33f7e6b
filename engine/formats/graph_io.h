// Loads and saves a graph by path. A path that ends in ".bin" is a bare file: a
// whole graph in a single AETH or AETHHETG file. Any other path is a data
// directory.

#ifndef AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_
#define AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"

namespace aethergraph {

inline bool IsBareFile(const Path& path) { return path.extension() == ".bin"; }

// Opens the graph without replaying its logs, which Store::Load does. A bare
// file has no logs.
absl::StatusOr<DirectoryContents> LoadGraph(const Path& path,
                                            const ReadOptions& options = {});

// Returns an error if SaveGraph would refuse `path`, so that a caller can fail
// before it starts long work. Otherwise returns the directory that SaveGraph
// would write in, which is also the place for temporary files.
absl::StatusOr<Path> CheckCanSave(const Path& path);

// Saves the graph atomically. A bare file holds only out-edges and their
// float32 weights, whatever `indexes` says; a graph with other attributes or
// with external ids cannot be saved to one.
absl::Status SaveGraph(const Path& path, const StoredGraph& stored,
                       Indexes indexes = Indexes::kBoth,
                       FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_
