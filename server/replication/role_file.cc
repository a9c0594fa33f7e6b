#include "server/replication/role_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/os/mapping.h"
#include "engine/os/staged_write.h"
#include "google/protobuf/text_format.h"

namespace aethergraph {
namespace {

using google::protobuf::TextFormat;

Path PathIn(const Path& directory) {
  return directory / kReplicationFolder / "role";
}

}  // namespace

absl::StatusOr<records::RoleFile> ReadRoleFile(const Path& directory) {
  const Path path = PathIn(directory);
  records::RoleFile record;
  const absl::StatusOr<Buffer> text = MapFile(path);
  if (absl::IsNotFound(text.status())) return record;
  AG_RETURN_IF_ERROR(At(path.native(), text.status()));
  if (TextFormat::ParseFromString(AsText(text->bytes()), &record)) {
    return record;
  }
  return Corrupt(path.native(), " is damaged, or is from a later release");
}

absl::Status WriteRoleFile(const Path& directory,
                           const records::RoleFile& record) {
  std::string text;
  if (!TextFormat::PrintToString(record, &text)) return OutOfMemory();
  FileSystem& files = FileSystem::Real();
  return WriteAtomically(files, PathIn(directory), [&](const Path& staged) {
    return WriteFile(files, staged, {std::as_bytes(std::span(text))});
  });
}

absl::StatusOr<uint64_t> MemberId(const Path& directory,
                                  const records::RoleFile& record) {
  struct stat folder = {};
  if (stat(PathIn(directory).parent_path().c_str(), &folder) != 0) {
    return SystemError("cannot read ", directory.native());
  }
  return std::max<uint64_t>(Random(record.random() ^ folder.st_ino).Next(), 1);
}

}  // namespace aethergraph
