// Reads Parquet, and the tables of other libraries, through Arrow's C stream
// interface.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/import/building/options.h"
#include "engine/import/formats/arrow_abi.h"
#include "engine/import/formats/typed_table.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Whether `path` is a Parquet file, or a directory of them.
bool IsParquet(const Path& path);

// Starts a stream of record batches, and returns its number of rows, or zero if
// that is unknown.
using OpenStream = std::function<absl::StatusOr<uint64_t>(ArrowArrayStream*)>;

OpenStream ParquetStream(const Path& path, const OpenParquet& open);

// Opens a stream, which messages call `name`, with the types of its columns.
absl::StatusOr<std::shared_ptr<TypedTable>> OpenTypedTable(
    const std::string& name, const OpenStream& open);

// Opens `path` with `open`. If `spread_lists` is set, a column of lists or
// structs with n values in each row is read as n columns, and differing lengths
// and unreadable types are errors. Otherwise such columns have missing cells.
absl::StatusOr<std::shared_ptr<TypedTable>> OpenArrowTable(
    const Path& path, const OpenParquet& open, bool spread_lists);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_
