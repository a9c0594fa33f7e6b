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

// The result is the same for any number of threads, and under any MemoryBudget.
absl::StatusOr<Imported> Import(const Path& input, const ImportOptions& options,
                                Job& job);

// Imports within `memory` bytes, by default 3/4 of what there is, with
// temporary files beside the output. Saves as SaveGraph does: all or nothing.
absl::StatusOr<ImportSummary> Convert(const Path& input, const Path& output,
                                      ImportOptions options,
                                      std::optional<uint64_t> memory = {},
                                      Job::Watcher watcher = nullptr);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_IMPORT_H_
