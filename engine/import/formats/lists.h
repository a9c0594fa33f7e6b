// Reads edge lists and adjacency lists. Unlike the other formats they have no
// metadata, so their columns are known only from a header or from the options.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_LISTS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_LISTS_H_

#include "absl/status/status.h"
#include "engine/import/building/graph_builder.h"
#include "engine/import/text/dialect.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// Returns what the options say of the dialect of a list in text.
DialectHints ListHints(LineFormat lines, const ImportOptions& options);

absl::Status ReadTextList(TextBlocks blocks, LineFormat lines,
                          GraphBuilder& builder);
// Reads a folder of parts, such as Spark writes.
absl::Status ReadTextParts(const Path& folder, LineFormat lines,
                           GraphBuilder& builder);
absl::Status ReadParquetList(const Path& path, GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_LISTS_H_
