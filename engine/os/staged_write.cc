#include "engine/os/staged_write.h"

#include <system_error>

#include "absl/strings/str_cat.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {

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
  const Path staged =
      absl::StrCat(target.native(), ".", absl::Hex(Unpredictable()), ".tmp");
  absl::Status status = build(staged);
  if (status.ok()) status = files.Rename(staged, target);
  if (!status.ok()) {
    files.Remove(staged).IgnoreError();
    return status;
  }
  return files.SyncDirectory(target.parent_path());
}

}  // namespace aethergraph
