#ifndef AETHERGRAPH_ENGINE_IMPORT_ARROW_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_ARROW_TABLE_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/base/file_system.h"
#include "engine/import/arrow_abi.h"
#include "engine/import/table.h"

namespace aethergraph {

// Opens a Parquet file as a stream of record batches, and returns its number of
// rows, or zero if that is unknown. The caller supplies it, from pyarrow or
// from arrow::ExportRecordBatchReader, so that we link no second copy of Arrow.
using OpenParquet =
    std::function<absl::StatusOr<uint64_t>(const Path&, ArrowArrayStream*)>;

// Whether it is a Parquet file, or a directory of them.
bool IsParquet(const Path& path);

// With `spread_lists`, a column of lists of one length counts as that many
// columns. Otherwise, as with all nested types, its cells are missing.
absl::StatusOr<std::shared_ptr<Table>> OpenArrowTable(const Path& path,
                                                      const OpenParquet& open,
                                                      bool spread_lists);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_ARROW_TABLE_H_
