#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_READ_TABLES_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_READ_TABLES_H_

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/tables/sources.h"
#include "engine/import/tables/spec.h"

namespace aethergraph {

// Reads the node tables, and then the edge tables, of `spec` into `builder`.
absl::Status ReadTables(const GraphSpec& spec, Sources& sources,
                        GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_READ_TABLES_H_
