// Reads a text file whose columns a description has named.
//
// An edge list holds only ids and numbers, so its reader can skip comments,
// drop the spaces around a field, and accept short rows. These tables hold free
// text, so they are read by the rules of RFC 4180 alone. The header is the line
// that has the names, and the separator is what stands between them.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_TABLE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "engine/import/formats/typed_table.h"
#include "engine/import/tables/spec.h"

namespace aethergraph {

// Opens `path`, of which the `wanted` columns will be read. A file whose fields
// are separated by spaces, or that `spec` calls an edge list, goes to the
// reader of edge lists.
absl::StatusOr<std::shared_ptr<TypedTable>> OpenCsvTable(
    const Path& path, const TableSpec& spec, const ColumnNames& wanted);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_CSV_TABLE_H_
