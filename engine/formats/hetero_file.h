// AETHHETG files: named node types, and a CSR for each edge type, optionally
// with weights. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_HETERO_FILE_H_
#define AETHERGRAPH_ENGINE_FORMATS_HETERO_FILE_H_

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/graph_file.h"
#include "engine/formats/read_options.h"
#include "engine/graph/schema.h"
#include "engine/os/file_system.h"

namespace aethergraph {

inline constexpr std::string_view kHeteroMagic = "AETHHETG";

struct HeteroFile {
  // Only type names, node counts and the node types of each edge type are
  // stored.
  Schema schema;
  std::vector<GraphFile> edges;  // Indexed by edge type.
};

absl::StatusOr<HeteroFile> ReadHeteroFile(const Path& path,
                                          const ReadOptions& options);

// Creates and syncs the file.
absl::Status WriteHeteroFile(FileSystem& files, const Path& path,
                             const HeteroFile& graph);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_HETERO_FILE_H_
