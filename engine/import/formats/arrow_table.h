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

// Whether it is a Parquet file, or a directory of them.
bool IsParquet(const Path& path);

// With `spread_lists`, a column of lists of one length counts as that many
// columns. Otherwise, as with all nested types, its cells are missing.
absl::StatusOr<std::shared_ptr<Table>> OpenArrowTable(const Path& path,
                                                      const OpenParquet& open,
                                                      bool spread_lists);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ARROW_TABLE_H_
