#include "engine/formats/data_directory.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/formats/manifest.h"
#include "engine/memory/memory.h"
#include "engine/os/staged_write.h"

namespace aethergraph {
namespace {

constexpr char kManifest[] = "MANIFEST";
constexpr char kLogPrefix[] = "aeth-log-";

absl::StatusOr<Manifest> ReadManifest(const Path& directory) {
  const Path path = directory / kManifest;
  AG_ASSIGN_OR_RETURN(const Buffer bytes, At(path.native(), MapFile(path)));
  return At(path.native(), DecodeManifest(bytes));
}

// Whether a file of this name is one that we write and may delete. Users may
// keep other files in the directory.
bool IsManagedFile(const std::string& name) {
  return name.starts_with(kFilePrefix) ||
         (name.starts_with(kManifest) && name.ends_with(".tmp"));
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
                     kManifest,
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
  if (std::ranges::contains(names, kManifest)) {
    AG_ASSIGN_OR_RETURN(manifest, ReadManifest(directory));
  }
  const std::vector<std::string> in_use = manifest.files();
  for (const std::string& name : names) {
    if (!IsManagedFile(name) || std::ranges::contains(in_use, name) ||
        LogNumber(name) >= manifest.first_log) {
      continue;
    }
    // A manifest's rename must be durable before what it replaced is deleted.
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory));
    AG_RETURN_IF_ERROR(files.Remove(directory / name));
  }
  return manifest;
}

// Returns the numbers of the logs from `first` on, in ascending order.
absl::StatusOr<std::vector<uint64_t>> ListLogs(const Path& directory,
                                               uint64_t first) {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(directory));
  std::vector<uint64_t> numbers;
  for (const std::string& name : names) {
    const std::optional<uint64_t> number = LogNumber(name);
    if (number && *number >= first && !name.ends_with(".tmp")) {
      numbers.push_back(*number);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

// Reads the logs that follow `manifest`, and leaves the result's `stored`
// empty. Returns NotFound if a writer has replaced the manifest meanwhile.
absl::StatusOr<DirectoryContents> ReadLogs(const Path& directory,
                                           const Manifest& manifest) {
  DirectoryContents contents = {.next_log = manifest.first_log};
  // List the logs before mapping any, so that all but the last are complete
  // when they are mapped.
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> numbers,
                      ListLogs(directory, manifest.first_log));
  for (const uint64_t number : numbers) {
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
  // A writer deletes logs only after it has replaced the manifest, so no log
  // was missed if the manifest is unchanged.
  AG_ASSIGN_OR_RETURN(const Manifest now, ReadManifest(directory));
  if (now.generation != manifest.generation) {
    return absl::NotFoundError("replaced");
  }
  return contents;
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
  return std::filesystem::exists(path / kManifest, error);
}

absl::StatusOr<DirectoryContents> ReadDataDirectory(
    const Path& directory, const ReadOptions& options) {
  return RetryIfReplaced(
      directory,
      [&](const Manifest& manifest) -> absl::StatusOr<DirectoryContents> {
        AG_ASSIGN_OR_RETURN(DirectoryContents contents,
                            ReadLogs(directory, manifest));
        AG_ASSIGN_OR_RETURN(contents.stored,
                            ReadGeneration(directory, manifest, options));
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
        names.emplace_back(kManifest);
        for (const std::string& name : names) {
          const Path path = directory / name;
          AG_ASSIGN_OR_RETURN(Buffer bytes, At(path.native(), MapFile(path)));
          files.push_back({path, std::move(bytes)});
        }
        // Read the logs last, because ReadLogs also checks that the manifest is
        // still the same.
        AG_ASSIGN_OR_RETURN(const DirectoryContents contents,
                            ReadLogs(directory, manifest));
        files.append_range(contents.logs);
        return files;
      });
}

absl::Status ReplaceGeneration(FileSystem& files, const Path& directory,
                               const StoredGraph& stored, Indexes indexes,
                               std::optional<uint64_t> first_log) {
  AG_RETURN_IF_ERROR(CheckSafeToReplace(directory));
  AG_ASSIGN_OR_RETURN(const Manifest old, DeleteStaleFiles(files, directory));
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> logs,
                      ListLogs(directory, old.first_log));
  const absl::Status status = [&] {
    AG_ASSIGN_OR_RETURN(
        Manifest manifest,
        WriteGeneration(files, directory, old.generation + 1, stored, indexes));
    manifest.first_log =
        first_log.value_or(logs.empty() ? old.first_log : logs.back() + 1);
    return WriteAtomically(
        files, directory / kManifest, [&](const Path& staged) {
          return WriteFile(files, staged, {EncodeManifest(manifest).bytes()});
        });
  }();
  // If this cleanup fails, the next write repeats it.
  DeleteStaleFiles(files, directory).IgnoreError();
  return status;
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
