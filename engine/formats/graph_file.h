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

// The contents of an AETH file, or of one edge type of an AETHHETG file.
struct GraphFile {
  Csr csr;                        // The file holds no edge ids.
  std::optional<Buffer> weights;  // A float for each position in the CSR.
  // Runs the checks of Validation::kFull that were skipped on opening.
  std::function<absl::Status()> deferred_check = absl::OkStatus;
};

// Opens the file. Its neighbor ids must be below `num_columns`, which by
// default is the number of rows.
absl::StatusOr<GraphFile> ReadGraphFile(
    const Path& path, const ReadOptions& options,
    std::optional<uint64_t> num_columns = std::nullopt);

// Creates and syncs the file.
absl::Status WriteGraphFile(FileSystem& files, const Path& path,
                            const GraphFile& graph);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_GRAPH_FILE_H_
