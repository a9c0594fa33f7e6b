#include "engine/store/kept_logs.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/log_file.h"
#include "engine/os/mapping.h"
#include "engine/store/batch_coding.h"

namespace aethergraph {
namespace {

constexpr std::string_view kPrefix = "log-";

}  // namespace

KeptLogs::KeptLogs(const Path& directory)
    : directory_(directory), folder_(directory / kReplicationFolder) {}

bool KeptLogs::enabled() const {
  std::error_code error;
  return std::filesystem::exists(folder_, error);
}

absl::Status KeptLogs::Enable(FileSystem& files) const {
  if (!enabled()) {
    AG_RETURN_IF_ERROR(files.CreateDirectory(folder_));
    AG_RETURN_IF_ERROR(files.SyncDirectory(directory_));
  }
  AG_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(directory_));
  const absl::StatusOr<DirectoryContents> changes =
      ReadChanges(directory_, manifest, UINT64_MAX);
  // A running checkpoint may delete them at any moment.
  if (absl::IsNotFound(changes.status())) return absl::OkStatus();
  AG_RETURN_IF_ERROR(changes.status());
  for (const auto& [path, bytes] : changes->logs) {
    AG_ASSIGN_OR_RETURN(const uint64_t first_epoch, FirstEpochOfLog(bytes));
    const absl::Status status = Add(path, first_epoch, UINT64_MAX);
    if (!absl::IsNotFound(status)) AG_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status KeptLogs::Add(const Path& log, uint64_t first_epoch,
                           uint64_t max_bytes) const {
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> kept, List());
  std::error_code error;
  uint64_t bytes = 0;
  for (const uint64_t other : kept | std::views::reverse) {
    // Counting a small file as larger also limits their number.
    constexpr uint64_t kLeastBytes = uint64_t{64} << 10;
    if (other != first_epoch) {
      const uint64_t size = std::filesystem::file_size(PathOf(other), error);
      bytes += std::max(error ? 0 : size, kLeastBytes);
    }
    if (other == first_epoch || bytes > max_bytes) {
      std::filesystem::remove(PathOf(other), error);
    }
  }
  return FileSystem::Real().Link(log, PathOf(first_epoch));
}

absl::Status KeptLogs::DropBelow(FileSystem& files, uint64_t end) const {
  if (!enabled()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> kept, List());
  for (const uint64_t first_epoch : kept) {
    if (first_epoch < end) {
      AG_RETURN_IF_ERROR(files.Remove(PathOf(first_epoch)));
    }
  }
  return files.SyncDirectory(folder_);
}

absl::StatusOr<std::vector<LoggedFrame>> KeptLogs::ReadFrom(
    uint64_t epoch) const {
  std::vector<LoggedFrame> frames;
  AG_ASSIGN_OR_RETURN(const std::vector<uint64_t> kept, List());
  const auto next = std::ranges::upper_bound(kept, epoch);
  if (next == kept.begin()) return frames;
  const Path path = PathOf(*std::prev(next));
  const absl::StatusOr<Buffer> file = MapFile(path);
  if (absl::IsNotFound(file.status())) return frames;
  AG_RETURN_IF_ERROR(At(path.native(), file.status()));
  AG_ASSIGN_OR_RETURN(const LogContents log, At(path.native(), ReadLog(*file)));
  const uint64_t end = next == kept.end() ? UINT64_MAX : *next;
  uint64_t first = log.first_epoch;
  for (const auto& [offset, payload] : log.frames) {
    if (first >= end) break;
    AG_ASSIGN_OR_RETURN(const std::vector<WriteBatch> batches,
                        At(path.native(), DecodeFrame(payload)));
    const uint64_t last = first + batches.size() - 1;
    if (last >= epoch) frames.push_back({first, last, payload});
    first = last + 1;
  }
  return frames;
}

absl::StatusOr<std::vector<uint64_t>> KeptLogs::List() const {
  AG_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      ListDirectory(folder_));
  std::vector<uint64_t> epochs;
  for (std::string_view name : names) {
    if (uint64_t epoch = 0;
        absl::ConsumePrefix(&name, kPrefix) && absl::SimpleAtoi(name, &epoch)) {
      epochs.push_back(epoch);
    }
  }
  std::ranges::sort(epochs);
  return epochs;
}

Path KeptLogs::PathOf(uint64_t first_epoch) const {
  return folder_ / absl::StrCat(kPrefix, first_epoch);
}

}  // namespace aethergraph
