// Reads Parquet as a Table, through Arrow's C stream interface.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/import/building/options.h"
#include "engine/import/formats/arrow_abi.h"
#include "engine/import/text/table.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Whether `path` is a Parquet file, or a directory of them.
bool IsParquet(const Path& path);

// Opens `path` with `open`. If `spread_lists` is set, a column of lists of
// length n is read as n columns, and lists of differing lengths are an error.
// Otherwise lists are read as missing cells, as all other nested types are.
absl::StatusOr<std::shared_ptr<Table>> OpenArrowTable(const Path& path,
                                                      const OpenParquet& open,
                                                      bool spread_lists);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_
