#include "engine/import/leftovers.h"

#include <string>
#include <system_error>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/generation.h"
#include "engine/os/mapping.h"
#include "engine/os/staged_write.h"

namespace aethergraph {

Path UnfinishedMarker(const Path& output) {
  std::error_code error;
  if (!std::filesystem::is_directory(output, error) ||
      IsDataDirectory(output)) {
    return {};
  }
  return output / absl::StrCat(kManifestFile, ".import.tmp");
}

absl::Status ClearLeftovers(const Path& output) {
  FileSystem& files = FileSystem::Real();
  AG_RETURN_IF_ERROR(ClearAbandonedWrites(files, output));
  // A file of MapTemporaryFile has a name only for a moment. One that is
  // another user's cannot be removed, and does no harm.
  AG_ASSIGN_OR_RETURN(const Path target, ResolveTarget(output));
  const Path parent = target.parent_path();
  for (const std::string& name :
       ListDirectory(parent).value_or(std::vector<std::string>())) {
    if (name.starts_with(kTemporaryFilePrefix)) {
      files.Remove(parent / name).IgnoreError();
    }
  }
  if (UnfinishedMarker(output).empty()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const DirectoryLock lock, DirectoryLock::Acquire(output));
  // Ask again, since another import may have finished before we took the lock.
  const Path marker = UnfinishedMarker(output);
  if (std::error_code error; !std::filesystem::exists(marker, error)) {
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(output));
  for (const std::string& name : names) {
    if (name.starts_with(kFilePrefix)) {
      AG_RETURN_IF_ERROR(files.Remove(output / name));
    }
  }
  AG_RETURN_IF_ERROR(files.SyncDirectory(output));
  return files.Remove(marker);
}

}  // namespace aethergraph
