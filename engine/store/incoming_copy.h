// Replaces the files of a follower with a copy of its primary's.
//
// The copy is downloaded inside the directory, and checked. One rename then
// accepts it. From there on, installing it can be repeated until it is done, so
// a crash leaves either the old graph or the new. The caller of each function
// must hold the directory's lock.

#ifndef AETHERGRAPH_ENGINE_STORE_INCOMING_COPY_H_
#define AETHERGRAPH_ENGINE_STORE_INCOMING_COPY_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Deletes what earlier downloads have left, and returns the path for the next.
absl::StatusOr<Path> PrepareDownload(FileSystem& files, const Path& directory);

// Accepts the download, and installs it.
absl::Status InstallDownload(FileSystem& files, const Path& directory);

// Installs a copy that was accepted before a crash, if there is one, and
// deletes any other.
absl::Status FinishInstalling(FileSystem& files, const Path& directory);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_INCOMING_COPY_H_
