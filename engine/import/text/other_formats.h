// Recognizes graph formats that are not read. Some of them would pass for an
// edge list, and give a wrong graph.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_OTHER_FORMATS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_OTHER_FORMATS_H_

#include <string_view>

#include "absl/status/status.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Fails, naming the format, if the file at `path` is in one such as METIS or
// GraphML. `start` holds the first lines of the file.
absl::Status RefuseOtherFormats(const Path& path, std::string_view start);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_OTHER_FORMATS_H_
