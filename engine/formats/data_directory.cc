#include "engine/formats/data_directory.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/formats/column_file.h"
#include "engine/formats/manifest.h"
#include "engine/memory/memory.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

constexpr char kLogPrefix[] = "aeth-log-";

// Whether a file of this name is one that we write and may delete. Users may
// keep other files in the directory.
bool IsManagedFile(const std::string& name) {
  return name.starts_with(kFilePrefix) ||
         (name.starts_with(kManifestFile) && name.ends_with(".tmp"));
}

// Returns the number in the name of a log, including the temporary name of a
// log that is being created. Returns nullopt for any other file.
std::optional<uint64_t> LogNumber(std::string_view name) {
  uint64_t number = 0;
  if (absl::ConsumePrefix(&name, kLogPrefix) &&
      absl::SimpleAtoi(name.substr(0, name.find('.')), &number)) {
    return number;
  }
  return std::nullopt;
}

// Checks that writing a generation here destroys nothing by accident. The
// directory must have a manifest, or else hold no more than an interrupted
// creation of an empty graph leaves behind.
absl::Status CheckSafeToReplace(const Path& directory) {
  if (IsDataDirectory(directory)) return absl::OkStatus();
  constexpr uint64_t kEmptyIndexBytes = 40;
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(directory));
  for (const std::string& name : names) {
    if (!IsManagedFile(name) && name != "lost+found") {
      return Invalid(directory.native(),
                     " is not empty and is not a data directory");
    }
    if (std::error_code error;
        name.starts_with(kFilePrefix) &&
        std::filesystem::file_size(directory / name, error) >
            kEmptyIndexBytes) {
      return Corrupt(directory.native(), " has ", Quote(name), " but no ",
                     kManifestFile,
                     ": restore that, or empty the directory to start anew");
    }
  }
  return absl::OkStatus();
}

// Deletes the files and logs that the current manifest no longer needs. Returns
// that manifest, or an empty one if the directory has none yet.
absl::StatusOr<Manifest> DeleteStaleFiles(FileSystem& files,
                                          const Path& directory) {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(directory));
  Manifest manifest;
  if (std::ranges::contains(names, kManifestFile)) {
    AG_ASSIGN_OR_RETURN(manifest, ReadManifest(directory));
  }
  const std::vector<std::string> in_use = manifest.files();
  for (const std::string& name : names) {
    const std::optional<uint64_t> log = LogNumber(name);
    if (!IsManagedFile(name) || std::ranges::binary_search(in_use, name) ||
        (log && manifest.NeedsLog(*log))) {
      continue;
    }
    // A manifest's rename must be durable before what it replaced is deleted.
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
    AG_RETURN_IF_ERROR(files.Remove(directory / name));
  }
  return manifest;
}

// Returns the numbers of all the logs, in ascending order.
absl::StatusOr<std::vector<uint64_t>> ListLogs(const Path& directory) {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(directory));
  std::vector<uint64_t> numbers;
  for (const std::string& name : names) {
    const std::optional<uint64_t> number = LogNumber(name);
    if (number && !name.ends_with(".tmp")) {
      numbers.push_back(*number);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

// Reads the logs whose numbers are `wanted`, and leaves the result's `stored`
// empty.
absl::StatusOr<DirectoryContents> ReadLogs(
    const Path& directory, const Manifest& manifest,
    absl::FunctionRef<bool(uint64_t)> wanted) {
  DirectoryContents contents = {.next_log = manifest.first_log,
                                .shard = manifest.schema.shard};
  // List the logs before mapping any, so that all but the last are complete
  // when they are mapped.
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers, ListLogs(directory));
  for (const uint64_t number : numbers) {
    if (!wanted(number)) continue;
    const Path path = LogPath(directory, number);
    AG_ASSIGN_OR_RETURN(Buffer bytes, At(path.native(), MapFile(path)));
    // Copy small logs to the heap. Many short runs leave many logs, and the
    // kernel limits the number of mappings of a process.
    if (bytes.size() < kLargestHeapBlock) {
      AG_ASSIGN_OR_RETURN(bytes, CopyOf(bytes.bytes()));
    }
    contents.logs.push_back({path, std::move(bytes)});
    contents.next_log = number + 1;
  }
  return contents;
}

// Returns NotFound if a writer has replaced the manifest. A writer deletes logs
// only after that, so if the manifest is unchanged, no log has been missed.
absl::Status CheckNotReplaced(const Path& directory, const Manifest& manifest) {
  AG_ASSIGN_OR_RETURN(const Manifest now, ReadManifest(directory));
  return now.generation == manifest.generation
             ? absl::OkStatus()
             : absl::NotFoundError("replaced");
}

// Returns `read(manifest)`. If that fails with NotFound and a writer has
// replaced the generation meanwhile, tries again with the new manifest.
template <class Read>
std::invoke_result_t<Read, Manifest> RetryIfReplaced(const Path& directory,
                                                     const Read& read) {
  AG_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(directory));
  while (true) {
    auto result = read(manifest);
    if (!absl::IsNotFound(result.status())) return result;
    const uint64_t generation = manifest.generation;
    AG_ASSIGN_OR_RETURN(manifest, ReadManifest(directory));
    if (manifest.generation == generation) return result;
  }
}

}  // namespace

Path LogPath(const Path& directory, uint64_t number) {
  return directory / absl::StrCat(kLogPrefix, number);
}

bool IsDataDirectory(const Path& path) {
  std::error_code error;
  return std::filesystem::exists(path / kManifestFile, error);
}

absl::StatusOr<Manifest> ReadManifest(const Path& directory) {
  const Path path = directory / kManifestFile;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  return At(path.native(), DecodeManifest(bytes));
}

absl::StatusOr<DirectoryContents> ReadChanges(const Path& directory,
                                              const Manifest& generation,
                                              uint64_t end_log) {
  AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                      ReadLogs(directory, generation, [&](uint64_t log) {
                        return generation.first_log <= log && log < end_log;
                      }));
  if (generation.changes.file.empty()) return contents;
  const Path path = directory / generation.changes.file;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  AG_RETURN_IF_ERROR(
      At(path.native(),
         CheckChecksum(Crc32c(bytes.bytes()), generation.changes.checksum)));
  contents.logs.insert(contents.logs.begin(), {path, bytes});
  contents.has_carried_changes = true;
  return contents;
}

absl::StatusOr<DirectoryContents> ReadDataDirectory(
    const Path& directory, const ReadOptions& options) {
  return RetryIfReplaced(
      directory,
      [&](const Manifest& manifest) -> absl::StatusOr<DirectoryContents> {
        AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                            ReadChanges(directory, manifest, UINT64_MAX));
        AG_RETURN_IF_ERROR(CheckNotReplaced(directory, manifest));
        AG_ASSIGN_OR_RETURN(contents.stored,
                            ReadGeneration(directory, manifest, options));
        return contents;
      });
}

absl::Status NoSuchTag(const std::string& name) {
  return Invalid("there is no tag ", Quote(name));
}

absl::StatusOr<DirectoryContents> ReadTag(const Path& directory,
                                          const std::string& name,
                                          const ReadOptions& options) {
  return RetryIfReplaced(
      directory,
      [&](const Manifest& manifest) -> absl::StatusOr<DirectoryContents> {
        if (!manifest.tags.contains(name)) return NoSuchTag(name);
        const Manifest::Tag& tag = manifest.tags.at(name);
        AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                            ReadChanges(directory, *tag.base, tag.end_log));
        AG_RETURN_IF_ERROR(CheckNotReplaced(directory, manifest));
        AG_ASSIGN_OR_RETURN(contents.stored,
                            ReadGeneration(directory, *tag.base, options));
        contents.last_epoch = tag.epoch;
        return contents;
      });
}

absl::StatusOr<std::vector<MappedFile>> MapDataDirectory(
    const Path& directory) {
  using Files = std::vector<MappedFile>;
  return RetryIfReplaced(
      directory, [&](const Manifest& manifest) -> absl::StatusOr<Files> {
        Files files;
        std::vector<std::string> names = manifest.files();
        names.emplace_back(kManifestFile);
        for (const std::string& name : names) {
          const Path path = directory / name;
          AG_ASSIGN_OR_RETURN(Buffer bytes, At(path.native(), MapFile(path)));
          files.push_back({path, std::move(bytes)});
        }
        const auto is_needed = [&](uint64_t log) {
          return manifest.NeedsLog(log);
        };
        AG_ASSIGN_OR_RETURN(const DirectoryContents contents,
                            ReadLogs(directory, manifest, is_needed));
        AG_RETURN_IF_ERROR(CheckNotReplaced(directory, manifest));
        files.append_range(contents.logs);
        return files;
      });
}

absl::Status ReplaceGeneration(FileSystem& files, const Path& directory,
                               const StoredGraph& stored, Indexes indexes,
                               std::optional<uint64_t> first_log) {
  AG_RETURN_IF_ERROR(CheckSafeToReplace(directory));
  if (std::error_code error;
      !first_log &&
      std::filesystem::exists(directory / kReplicationFolder, error)) {
    AG_RETURN_IF_ERROR(files.Remove(directory / kReplicationFolder));
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
  }
  return UpdateManifest(files, directory, [&](Manifest& manifest) {
    AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> logs, ListLogs(directory));
    // A checkpoint that failed after its rename may have deleted some files of
    // the base that is still in use.
    AG_ASSIGN_OR_RETURN(const std::vector<std::string> present,
                        ListDirectory(directory));
    const StoredFiles kept =
        first_log ? stored.files.Among(present) : StoredFiles();
    AG_ASSIGN_OR_RETURN(Manifest next,
                        WriteGeneration(files, directory, manifest.generation,
                                        stored, indexes, kept));
    next.first_log = first_log.value_or(
        std::max(manifest.first_log, logs.empty() ? 0 : logs.back() + 1));
    if (first_log) next.tags = std::move(manifest.tags);
    manifest = std::move(next);
    return absl::OkStatus();
  });
}

absl::Status UpdateManifest(FileSystem& files, const Path& directory,
                            absl::FunctionRef<absl::Status(Manifest&)> edit) {
  AG_ASSIGN_OR_RETURN(Manifest manifest, DeleteStaleFiles(files, directory));
  ++manifest.generation;
  absl::Status status = edit(manifest);
  if (status.ok()) {
    status = WriteAtomically(
        files, directory / kManifestFile, [&](const Path& staged) {
          return WriteFile(files, staged, {EncodeManifest(manifest).bytes()});
        });
  }
  // If this cleanup fails, the next update repeats it.
  DeleteStaleFiles(files, directory).IgnoreError();
  return status;
}

absl::Status DeleteUnusedFiles(FileSystem& files, const Path& directory) {
  AG_RETURN_IF_ERROR(DeleteStaleFiles(files, directory).status());
  return files.SyncDirectory(directory);
}

absl::Status CheckReplaceable(const Path& directory) {
  AG_RETURN_IF_ERROR(DirectoryLock::Acquire(directory).status());
  return CheckSafeToReplace(directory);
}

absl::Status WriteDataDirectory(FileSystem& files, const Path& directory,
                                const StoredGraph& stored, Indexes indexes) {
  if (std::error_code error; std::filesystem::exists(directory, error)) {
    AG_ASSIGN_OR_RETURN(const DirectoryLock lock,
                        DirectoryLock::Acquire(directory));
    return ReplaceGeneration(files, directory, stored, indexes);
  }
  return WriteAtomically(files, directory, [&](const Path& staged) {
    AG_RETURN_IF_ERROR(files.CreateDirectory(staged));
    return ReplaceGeneration(files, staged, stored, indexes);
  });
}

}  // namespace aethergraph
