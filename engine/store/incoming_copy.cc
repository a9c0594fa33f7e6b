#include "engine/store/incoming_copy.h"

#include <string>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/store/kept_logs.h"

namespace aethergraph {
namespace {

// The name of every copy, even a temporary one, contains the first of these.
constexpr char kDownload[] = "copy";
constexpr char kAccepted[] = "copy-accepted";

absl::Status Install(FileSystem& files, const Path& copy,
                     const Path& directory) {
  AG_RETURN_IF_ERROR(files.Remove(directory / kManifestFile));
  AG_RETURN_IF_ERROR(KeptLogs(directory).DropBelow(files, UINT64_MAX));
  AG_ASSIGN_OR_RETURN(const auto old_names, ListDirectory(directory));
  for (const std::string& name : old_names) {
    if (!name.starts_with(kFilePrefix)) continue;
    AG_RETURN_IF_ERROR(files.Remove(directory / name));
  }
  AG_ASSIGN_OR_RETURN(const auto names, ListDirectory(copy));
  for (const std::string& name : names) {
    if (name == kManifestFile) continue;
    AG_RETURN_IF_ERROR(files.Link(copy / name, directory / name));
  }
  AG_RETURN_IF_ERROR(
      files.Link(copy / kManifestFile, directory / kManifestFile));
  AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
  AG_RETURN_IF_ERROR(files.Remove(copy / kManifestFile));
  return files.SyncDirectory(copy);
}

}  // namespace

absl::StatusOr<Path> PrepareDownload(FileSystem& files, const Path& directory) {
  const Path folder = directory / kReplicationFolder;
  AG_ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  for (const std::string& name : names) {
    if (name.contains(kDownload)) {
      AG_RETURN_IF_ERROR(files.Remove(folder / name));
    }
  }
  return folder / kDownload;
}

absl::Status InstallDownload(FileSystem& files, const Path& directory) {
  const Path folder = directory / kReplicationFolder;
  AG_RETURN_IF_ERROR(files.Rename(folder / kDownload, folder / kAccepted));
  AG_RETURN_IF_ERROR(files.SyncDirectory(folder));
  return FinishInstalling(files, directory);
}

absl::Status FinishInstalling(FileSystem& files, const Path& directory) {
  if (!KeptLogs(directory).enabled()) return absl::OkStatus();
  const Path copy = directory / kReplicationFolder / kAccepted;
  if (IsDataDirectory(copy)) {
    AG_RETURN_IF_ERROR(Install(files, copy, directory));
  }
  return PrepareDownload(files, directory).status();
}

}  // namespace aethergraph
