// Small files of settings that people write by hand.

#ifndef AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_
#define AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Visits each line, trimmed, but for blank ones and those that start with "#".
// An error names the file and the line.
absl::Status ForEachSetting(
    const std::filesystem::path& path,
    absl::FunctionRef<absl::Status(std::string_view)> visit);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_
