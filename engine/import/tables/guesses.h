// Says in a TOML file what an import without one would do.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_GUESSES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_GUESSES_H_

#include <string>

#include "absl/status/statusor.h"
#include "engine/import/building/options.h"
#include "engine/threads/job.h"

namespace aethergraph {

// Returns a description that gives the same graph as importing `input` with
// `options` does. The input is a SQLite database, or an edge list in text or
// Parquet. Its paths are absolute, so that it can be saved anywhere.
absl::StatusOr<std::string> GuessTables(const Path& input,
                                        const ImportOptions& options, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_GUESSES_H_
