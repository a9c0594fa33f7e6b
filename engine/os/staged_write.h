// All-or-nothing writes: build under a temporary name, sync, rename.

#ifndef AETHERGRAPH_ENGINE_OS_STAGED_WRITE_H_
#define AETHERGRAPH_ENGINE_OS_STAGED_WRITE_H_

#include <cstddef>
#include <initializer_list>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Creates a file that holds `parts` end to end, and syncs its contents.
absl::Status WriteFile(FileSystem& files, const Path& path,
                       std::initializer_list<std::span<const std::byte>> parts);

// Returns the absolute path that a write to `path` should replace. Symbolic
// links are followed, so that the write replaces a link's target and not the
// link. Fails if the parent directory does not exist.
absl::StatusOr<Path> ResolveTarget(const Path& path);

// Calls `build` with a temporary path, at which it must create and sync a file
// or a directory, and then durably renames that to `path`. A reader, even after
// a crash, finds either the old contents or all of the new. A crash may leave a
// `*.tmp` beside `path`.
absl::Status WriteAtomically(
    FileSystem& files, const Path& path,
    absl::FunctionRef<absl::Status(const Path&)> build);

// Deletes the `*.tmp` that crashed writes to `path` left, but not those of
// writes that are still running. It lists the parent directory.
absl::Status ClearAbandonedWrites(FileSystem& files, const Path& path);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_STAGED_WRITE_H_
