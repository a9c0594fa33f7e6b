// Writes a graph as text shards, in the layouts that sharded_text.h reads.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_WRITER_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_WRITER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/static_graph.h"
#include "engine/import/building/options.h"
#include "engine/os/file_system.h"
#include "engine/threads/job.h"

namespace aethergraph {

struct ShardedTextOptions {
  uint64_t shards = 1;
  std::vector<uint64_t> levels = {};  // See ShardedTextLayout::levels.
  LineFormat lines = LineFormat::kEdges;
};

// Writes the edges of a homogeneous graph, and returns the path of the metadata
// file. That is `path` with ".metadata" appended for a flat layout or ".md" for
// a nested one, unless it already ends so. No existing file is replaced. The
// metadata is written last, and a failure removes what was written.
absl::StatusOr<Path> WriteShardedText(const Path& path,
                                      const StaticGraph& graph,
                                      const ShardedTextOptions& options,
                                      Job& job,
                                      FileSystem& files = FileSystem::Real());

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_SHARDED_TEXT_WRITER_H_
