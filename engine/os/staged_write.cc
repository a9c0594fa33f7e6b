#include "engine/os/staged_write.h"

#include <fcntl.h>

#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

// The temporary names beside one target, each of which has a random number.
//
// A writer shows that it is alive by a read lock on the byte of the parent
// directory at that number. Such a lock needs no file, exists before the name
// does, ends with the process, and is independent of DirectoryLock's flock.
class StagedNames {
 public:
  explicit StagedNames(const Path& target)
      : target_(target),
        directory_(open(target.parent_path().c_str(),
                        O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

  // Returns a new name, which is in use for as long as this object exists.
  Path Claim() {
    const uint64_t number = Unpredictable() | uint64_t{1} << 63;
    struct flock lock = ByteAt(number, F_RDLCK);
    // Where this fails, IsAbandoned cannot test the lock either.
    fcntl(directory_.get(), F_OFD_SETLK, &lock);
    return absl::StrCat(target_.native(), ".", absl::Hex(number), ".tmp");
  }

  // Whether `name`, in the target's directory, is a temporary name of the
  // target that no writer has claimed.
  bool IsAbandoned(std::string_view name) const {
    uint64_t number = 0;
    if (!absl::ConsumePrefix(&name, target_.filename().native() + ".") ||
        !absl::ConsumeSuffix(&name, ".tmp") || name.size() != 16 ||
        !absl::SimpleHexAtoi(name, &number)) {
      return false;
    }
    struct flock lock = ByteAt(number, F_WRLCK);
    return fcntl(directory_.get(), F_OFD_GETLK, &lock) == 0 &&
           lock.l_type == F_UNLCK;
  }

 private:
  static struct flock ByteAt(uint64_t number, int16_t type) {
    struct flock lock = {};
    lock.l_type = type;
    lock.l_whence = SEEK_SET;
    lock.l_start = static_cast<off_t>(number >> 2);
    lock.l_len = 1;
    return lock;
  }

  const Path target_;
  const Descriptor directory_;
};

}  // namespace

absl::Status WriteFile(
    FileSystem& files, const Path& path,
    std::initializer_list<std::span<const std::byte>> parts) {
  AG_ASSIGN_OR_RETURN(const auto file, files.Create(path));
  for (const auto part : parts) AG_RETURN_IF_ERROR(file->Append(part));
  return file->Sync();
}

absl::StatusOr<Path> ResolveTarget(const Path& path) {
  std::error_code error;
  Path target = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path, error), error);
  if (error) {
    return absl::ErrnoToStatus(error.value(), "cannot write " + path.native());
  }
  if (!target.has_filename()) target = target.parent_path();
  if (!std::filesystem::is_directory(target.parent_path(), error)) {
    return absl::NotFoundError(absl::StrCat("cannot write ", path.native(),
                                            ": there is no directory ",
                                            target.parent_path().native()));
  }
  return target;
}

absl::Status WriteAtomically(
    FileSystem& files, const Path& path,
    absl::FunctionRef<absl::Status(const Path&)> build) {
  AG_ASSIGN_OR_RETURN(const Path target, ResolveTarget(path));
  StagedNames names(target);
  const Path staged = names.Claim();
  absl::Status status = build(staged);
  if (status.ok()) status = files.Rename(staged, target);
  if (!status.ok()) {
    files.Remove(staged).IgnoreError();
    return status;
  }
  return files.SyncDirectory(target.parent_path());
}

absl::Status ClearAbandonedWrites(FileSystem& files, const Path& path) {
  AG_ASSIGN_OR_RETURN(const Path target, ResolveTarget(path));
  const Path directory = target.parent_path();
  StagedNames names(target);
  for (const std::string& name :
       ListDirectory(directory).value_or(std::vector<std::string>())) {
    if (!names.IsAbandoned(name)) continue;
    // Take it away first. A writer on another host, whose lock we cannot see,
    // then fails, and does not publish a half-deleted directory.
    const Path taken = names.Claim();
    if (files.Rename(directory / name, taken).ok()) {
      files.Remove(taken).IgnoreError();
    }
  }
  return absl::OkStatus();
}

}  // namespace aethergraph
