#include "engine/os/file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/base/no_destructor.h"
#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

class RealFile final : public WritableFile {
 public:
  RealFile(Descriptor file, Path path)
      : file_(std::move(file)), path_(std::move(path)) {}

  absl::Status Append(std::span<const std::byte> bytes) override {
    constexpr size_t kPiece = size_t{8} << 20;
    while (!bytes.empty()) {
      const ssize_t written = os::Uninterrupted([&] {
        return write(file_.get(), bytes.data(), std::min(bytes.size(), kPiece));
      });
      if (written < 0) return SystemError("cannot write ", path_.native());
      // Start writeback now, so that the disk works while the remaining bytes
      // are copied. Sync reports any failure.
      if (bytes.size() >= kPiece) os::StartWriteback(file_);
      bytes = bytes.subspan(written);
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    if (os::SyncData(file_)) return absl::OkStatus();
    return SystemError("cannot sync ", path_.native());
  }

 private:
  const Descriptor file_;
  const Path path_;
};

absl::StatusOr<Descriptor> OpenDirectory(const Path& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory.valid()) return SystemError("cannot open ", path.native());
  return directory;
}

}  // namespace

FileSystem& FileSystem::Real() {
  static absl::NoDestructor<FileSystem> real;
  return *real;
}

absl::StatusOr<std::unique_ptr<WritableFile>> FileSystem::Create(
    const Path& path) {
  Descriptor file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return SystemError("cannot create ", path.native());
  return std::make_unique<RealFile>(std::move(file), path);
}

absl::Status FileSystem::CreateDirectory(const Path& path) {
  if (mkdir(path.c_str(), 0777) == 0) return absl::OkStatus();
  return SystemError("cannot create ", path.native());
}

absl::Status FileSystem::Rename(const Path& from, const Path& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  return SystemError("cannot write ", to.native());
}

absl::Status FileSystem::Remove(const Path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), "cannot remove " + path.native());
}

absl::Status FileSystem::Link(const Path& file, const Path& name) {
  if (link(file.c_str(), name.c_str()) == 0) return absl::OkStatus();
  return SystemError("cannot link ", name.native(), " to ", file.native());
}

absl::Status FileSystem::Resync(const Path& path, uint64_t offset,
                                std::span<const std::byte> bytes) {
  Descriptor opened(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!opened.valid() ||
      lseek(opened.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    return SystemError("cannot open ", path.native());
  }
  RealFile file(std::move(opened), path);
  AG_RETURN_IF_ERROR(file.Append(bytes));
  return file.Sync();
}

absl::Status FileSystem::SyncDirectory(const Path& path) {
  AG_ASSIGN_OR_RETURN(const Descriptor directory, OpenDirectory(path));
  if (os::SyncAll(directory)) return absl::OkStatus();
  return SystemError("cannot sync ", path.native());
}

// This avoids std::filesystem::directory_iterator, which ends the process when
// memory runs out.
absl::StatusOr<std::vector<std::string>> ListDirectory(const Path& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(directory.c_str()),
                                                    closedir);
  std::vector<std::string> names;
  while (entries != nullptr) {
    errno = 0;
    const dirent* const entry = readdir(entries.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return SystemError("cannot list ", directory.native());
  return names;
}

DirectoryLock::~DirectoryLock() {
  // Closing would not release the lock while a forked child also has the
  // descriptor.
  if (directory_.valid() && !home_.forked()) flock(directory_.get(), LOCK_UN);
}

absl::StatusOr<DirectoryLock> DirectoryLock::Acquire(const Path& path) {
  AG_ASSIGN_OR_RETURN(Descriptor directory, OpenDirectory(path));
  if (flock(directory.get(), LOCK_EX | LOCK_NB) == 0) {
    return DirectoryLock(std::move(directory));
  }
  if (errno != EWOULDBLOCK) return SystemError("cannot lock ", path.native());
  return absl::FailedPreconditionError(path.native() +
                                       " is already open for writing");
}

}  // namespace aethergraph
