// Makes a graph from files that other programs wrote. See docs/importing.md.

#ifndef AETHERGRAPH_ENGINE_IMPORT_IMPORT_H_
#define AETHERGRAPH_ENGINE_IMPORT_IMPORT_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/building/options.h"
#include "engine/os/file_system.h"
#include "engine/threads/job.h"

namespace aethergraph {

// Reads `input`, and the files of features and labels that `options` name, into
// a graph. The result is the same for any number of threads, and under any
// MemoryBudget.
absl::StatusOr<Imported> Import(const Path& input, const ImportOptions& options,
                                Job& job);

// Imports `input` and saves the graph to `output`, atomically as SaveGraph
// does. Uses at most `memory` bytes, by default three quarters of the memory
// limit, and spills the rest to temporary files beside the output.
absl::StatusOr<ImportSummary> Convert(const Path& input, const Path& output,
                                      ImportOptions options,
                                      std::optional<uint64_t> memory = {},
                                      Job::Watcher watcher = nullptr);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_IMPORT_H_
