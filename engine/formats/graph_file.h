// AETH files: one CSR, optionally with weights. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_GRAPH_FILE_H_
#define AETHERGRAPH_ENGINE_FORMATS_GRAPH_FILE_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/read_options.h"
#include "engine/graph/csr.h"
#include "engine/os/file_system.h"

namespace aethergraph {

struct GraphFile {
  Csr csr;                        // The file holds no edge ids.
  std::optional<Buffer> weights;  // float, by position.
  // Whatever of full validation was not done on opening.
  std::function<absl::Status()> rest_of_validation = absl::OkStatus;
};

// Neighbors are below `num_columns`, by default the number of rows.
absl::StatusOr<GraphFile> ReadGraphFile(
    const Path& path, const ReadOptions& options,
    std::optional<uint64_t> num_columns = std::nullopt);

// Creates and syncs the file.
absl::Status WriteGraphFile(FileSystem& files, const Path& path,
                            const GraphFile& graph);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GRAPH_FILE_H_
