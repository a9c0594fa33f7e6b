#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARD_WRITER_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARD_WRITER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/import/building/options.h"
#include "engine/os/file_system.h"
#include "engine/threads/job.h"

namespace aethergraph {

struct ShardOptions {
  uint64_t shards = 1;
  std::vector<uint64_t> levels = {};  // Empty for the flat form.
  LineFormat lines = LineFormat::kEdges;
};

// Writes the edges of a homogeneous graph, and returns the metadata's path.
// `path` gets .metadata, or if nested .md, unless it ends so. It replaces no
// file. The metadata comes last, and a failure removes what was written.
absl::StatusOr<Path> WriteShards(const Path& path, const StaticGraph& graph,
                                 const ShardOptions& options, Job& job,
                                 FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARD_WRITER_H_
