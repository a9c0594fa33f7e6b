// Loads and saves a graph by path. A path that ends in ".bin" is one bare file,
// AETH or AETHHETG; any other is a data directory.

#ifndef AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_
#define AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"

namespace aethergraph {

inline bool IsBareFile(const Path& path) { return path.extension() == ".bin"; }

// A bare file has no logs. Store::Load replays a directory's.
absl::StatusOr<DirectoryContents> LoadGraph(const Path& path,
                                            const ReadOptions& options = {});

// Refuses, ahead of long work, a path that SaveGraph would. Returns the
// directory that it would write in, which is the place for temporary files too.
absl::StatusOr<Path> CheckCanSave(const Path& path);

// Atomic. A bare file holds out-edges and their float32 weights, whatever
// `indexes` says, and refuses a graph that has more.
absl::Status SaveGraph(const Path& path, const StoredGraph& stored,
                       Indexes indexes = Indexes::kBoth,
                       FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GRAPH_IO_H_
