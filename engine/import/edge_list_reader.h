#ifndef AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_READER_H_
#define AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_READER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/base/file_system.h"
#include "engine/import/columns.h"
#include "engine/import/edge_list.h"

namespace aethergraph {

struct ParsedEdgeList {
  EdgeList edges;
  std::vector<std::string> notes;  // What was left out, for the user to see.
};

// Reads a text file of one edge a line; docs/importing.md has the dialects.
// Without `columns`, a header chooses them, and without that they are the first
// two. An error names the file, the line and the cause.
absl::StatusOr<ParsedEdgeList> ReadEdgeList(
    const Path& path, const std::optional<Columns>& columns = std::nullopt,
    Cancelled cancelled = NeverCancelled);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_EDGE_LIST_READER_H_
