#include "engine/formats/backup.h"

#include <algorithm>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/graph_io.h"
#include "engine/memory/memory.h"
#include "engine/os/page_trail.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

// Checks a file name that may have come from another process, and so is not
// trusted: it must match the kind of `target`, and must not lead outside it.
absl::Status CheckFileName(std::string_view name, const Path& target) {
  if (name.empty() != IsBareFile(target)) {
    return Invalid("this backup is ",
                   name.empty() ? "a bare file, so its name must"
                                : "a directory, so its name must not",
                   " end in .bin");
  }
  if (name.contains('/') || name.contains('\0') || name.starts_with('.')) {
    return Corrupt(Quote(name), " is no name for a file of a graph");
  }
  return absl::OkStatus();
}

absl::Status SendInPieces(const Path& file, std::span<const std::byte> bytes,
                          size_t piece_bytes, FileSink sink) {
  do {
    const auto piece = bytes.first(std::min(bytes.size(), piece_bytes));
    AG_RETURN_IF_ERROR(sink(file.filename().native(), piece));
    bytes = bytes.subspan(piece.size());
  } while (!bytes.empty());
  return absl::OkStatus();
}

// Passes the files that are written to it to a sink, and stores nothing.
class SendingFileSystem final : public FileSystem {
 public:
  SendingFileSystem(size_t piece_bytes, FileSink sink)
      : piece_bytes_(piece_bytes), sink_(sink) {}

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const Path& path) override {
    return std::make_unique<File>(*this, path);
  }
  absl::Status SyncDirectory(const Path&) override { return absl::OkStatus(); }

 private:
  struct File final : WritableFile {
    File(const SendingFileSystem& files, Path path)
        : files(files), path(std::move(path)) {}

    absl::Status Append(std::span<const std::byte> bytes) override {
      return SendInPieces(path, bytes, files.piece_bytes_, files.sink_);
    }
    absl::Status Sync() override { return absl::OkStatus(); }

    const SendingFileSystem& files;
    const Path path;
  };

  const size_t piece_bytes_;
  const FileSink sink_;
};

}  // namespace

absl::Status SendFile(const Path& file, const Buffer& bytes, size_t piece_bytes,
                      FileSink sink) {
  return ForEachPiece(bytes, [&](std::span<const std::byte> piece) {
    return SendInPieces(file, piece, piece_bytes, sink);
  });
}

absl::Status ReadBackup(const Path& graph, size_t piece_bytes, FileSink sink) {
  std::vector<MappedFile> files;
  if (IsBareFile(graph)) {
    AG_ASSIGN_OR_RETURN(files.emplace_back().bytes,
                        At(graph.native(), MapFile(graph)));
  } else {
    AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(graph));
    AG_RETURN_IF_ERROR(manifest.schema.shard.CheckWhole("be backed up"));
    AG_ASSIGN_OR_RETURN(files, MapDataDirectory(graph));
  }
  for (MappedFile& file : files) {
    AG_RETURN_IF_ERROR(SendFile(file.path, file.bytes, piece_bytes, sink));
    file = {};  // Unmaps the file.
  }
  return absl::OkStatus();
}

absl::Status ReadBackup(const StoredGraph& stored, size_t piece_bytes,
                        FileSink sink) {
  AG_RETURN_IF_ERROR(stored.graph.schema().shard.CheckWhole("be backed up"));
  SendingFileSystem files(piece_bytes, sink);
  AG_ASSIGN_OR_RETURN(
      const Manifest manifest,
      WriteGeneration(files, Path(), /*generation=*/1, stored, Indexes::kBoth));
  return WriteFile(files, kManifestFile, {EncodeManifest(manifest).bytes()});
}

absl::Status WriteBackup(const Path& target,
                         absl::FunctionRef<absl::Status(FileSink)> read,
                         FileSystem& files) {
  if (std::error_code error; std::filesystem::exists(target, error)) {
    return Invalid(target.native(), " exists; a backup replaces nothing");
  }
  const bool bare = IsBareFile(target);
  return WriteAtomically(files, target, [&](const Path& staged) {
    if (!bare) AG_RETURN_IF_ERROR(files.CreateDirectory(staged));
    std::unique_ptr<WritableFile> file;
    std::string current;
    AG_RETURN_IF_ERROR(read([&](std::string_view name,
                                std::span<const std::byte> bytes) {
      if (file == nullptr || name != current) {
        AG_RETURN_IF_ERROR(CheckFileName(name, target));
        if (file != nullptr) AG_RETURN_IF_ERROR(file->Sync());
        AG_ASSIGN_OR_RETURN(file, files.Create(bare ? staged : staged / name));
        current = name;
      }
      return file->Append(bytes);
    }));
    if (file == nullptr) return Corrupt("the backup has no files");
    AG_RETURN_IF_ERROR(file->Sync());
    return bare ? absl::OkStatus() : files.SyncDirectory(staged);
  });
}

}  // namespace aethergraph
