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

// Creates a file of these parts and syncs its contents.
absl::Status WriteFile(FileSystem& files, const Path& path,
                       std::initializer_list<std::span<const std::byte>> parts);

// The path through links, so that a link to a file stays one. Its parent must
// exist.
absl::StatusOr<Path> ResolveTarget(const Path& path);

// Has `build` make a synced file or directory at the path it is given, then
// puts that at `path`, durably. Whoever looks, even after a crash, finds what
// was there before or all of the new. A crash may leave a `*.tmp` beside it.
absl::Status WriteAtomically(
    FileSystem& files, const Path& path,
    absl::FunctionRef<absl::Status(const Path&)> build);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_STAGED_WRITE_H_
