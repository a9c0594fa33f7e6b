// Every change on disk that must be durable goes through this interface, so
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

// A file that is written from start to end. Its bytes are durable only after
// Sync.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  virtual absl::Status Append(std::span<const std::byte> bytes) = 0;
  virtual absl::Status Sync() = 0;
};

// The base class makes real system calls. Tests override its methods.
class FileSystem {
 public:
  static FileSystem& Real();
  virtual ~FileSystem() = default;

  // Creates an empty file. Fails if the file exists.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path);
  virtual absl::Status CreateDirectory(const Path& path);
  virtual absl::Status Rename(const Path& from, const Path& to);
  // Gives a file a second name, as a hard link.
  virtual absl::Status Link(const Path& file, const Path& name);
  // Removes a file, or a directory with its contents. A missing path is not an
  // error.
  virtual absl::Status Remove(const Path& path);
  // Overwrites the file with `bytes` at `offset`, and syncs it. That also
  // serves to store again what the file holds already. After a failed sync,
  // Linux marks the unwritten pages clean: reads still return them, but a
  // second sync alone would not store them.
  virtual absl::Status Resync(const Path& path, uint64_t offset,
                              std::span<const std::byte> bytes);
  // Makes creations, renames and removals in the directory durable.
  virtual absl::Status SyncDirectory(const Path& path);
};

// Returns the names of the directory's entries, in no particular order.
absl::StatusOr<std::vector<std::string>> ListDirectory(const Path& directory);

// The exclusive right to change a directory, held until this object is
// destroyed or the process ends.
class DirectoryLock {
 public:
  // Fails without waiting if the directory is already locked.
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
