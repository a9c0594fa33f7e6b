// Small files of settings that people write by hand.

#ifndef AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_
#define AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Calls `visit` with each line of the file, without surrounding whitespace. It
// skips blank lines and lines that start with "#". An error from `visit` is
// returned with the file's name and the line's number in front.
absl::Status ForEachSetting(
    const std::filesystem::path& path,
    absl::FunctionRef<absl::Status(std::string_view)> visit);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_SETTINGS_FILE_H_
