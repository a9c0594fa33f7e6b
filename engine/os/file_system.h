// Every change that the engine makes on disk goes through this interface, so
// that tests can fail any one call or drop what was not synced. Errors name the
// path.

#ifndef AETHERGRAPH_ENGINE_OS_FILE_SYSTEM_H_
#define AETHERGRAPH_ENGINE_OS_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/os/descriptor.h"
#include "engine/os/process.h"

namespace aethergraph {

using Path = std::filesystem::path;

class WritableFile {
 public:
  virtual ~WritableFile() = default;

  virtual absl::Status Append(std::span<const std::byte> bytes) = 0;
  virtual absl::Status Sync() = 0;
};

// The base class is the real one.
class FileSystem {
 public:
  static FileSystem& Real();
  virtual ~FileSystem() = default;

  // Fails if the file exists.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path);
  virtual absl::Status CreateDirectory(const Path& path);
  virtual absl::Status Rename(const Path& from, const Path& to);
  // A file, or a directory with its contents. A missing one is no error.
  virtual absl::Status Remove(const Path& path);
  // Writes the bytes that a file has at `offset` again, and syncs it. After a
  // failed sync, Linux keeps showing bytes that a mere second sync would not
  // store.
  virtual absl::Status Resync(const Path& path, uint64_t offset,
                              std::span<const std::byte> bytes);
  // Makes creations, renames and removals in the directory durable.
  virtual absl::Status SyncDirectory(const Path& path);
};

// The names in it, in no order.
absl::StatusOr<std::vector<std::string>> ListDirectory(const Path& directory);

// The right to change a directory, held until it is destroyed or the process
// ends.
class DirectoryLock {
 public:
  // Fails at once if someone else has it.
  static absl::StatusOr<DirectoryLock> Acquire(const Path& path);

  DirectoryLock(DirectoryLock&&) = default;
  ~DirectoryLock();

 private:
  explicit DirectoryLock(Descriptor directory)
      : directory_(std::move(directory)) {}

  Descriptor directory_;
  HomeProcess home_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_FILE_SYSTEM_H_
