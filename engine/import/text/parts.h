// Finds the files of a table that Spark, Hive, Dask or DuckDB wrote as a folder
// of parts.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_PARTS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_PARTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/os/file_system.h"

namespace aethergraph {

struct Parts {
  // At least one path, relative to the folder. Part 2 comes before part 10.
  std::vector<std::string> files;
  // The columns that name subfolders, as "year" does in year=2024/part-0.csv.
  std::vector<std::string> partition_columns;
};

// Passes over names that start with "_" or ".", such as _SUCCESS and the .crc
// files. Fails unless the others are numbered parts of one table, so that
// nodes.csv and edges.csv are never read as one.
absl::StatusOr<Parts> ListParts(const Path& folder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_PARTS_H_
