#include "engine/store/carried_changes.h"

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/data_directory.h"
#include "engine/formats/log_file.h"
#include "engine/os/mapping.h"
#include "engine/store/batch_coding.h"

namespace aethergraph {
namespace {

template <class... Kinds>
bool IsOneOf(const Operation& operation) {
  return (std::holds_alternative<Kinds>(operation) || ...);
}

// Whether the operation changes only the edges, nodes or rows that it lists.
constexpr auto kIsLocal = IsOneOf<InsertEdges, DeleteEdges, DeleteEdgesById,
                                  AddNodes, AddExternalNodes, UpdateFeatures>;

// Returns the frames of the logs, if they have only local operations and every
// batch from `first_epoch` to `last_epoch`.
std::optional<std::vector<Buffer>> FramesToCarry(
    const std::vector<MappedFile>& logs, uint64_t first_epoch,
    uint64_t last_epoch) {
  std::vector<Buffer> frames;
  uint64_t next_epoch = first_epoch;
  for (const MappedFile& file : logs) {
    const absl::StatusOr<LogContents> log = ReadLog(file.bytes);
    if (!log.ok() || log->first_epoch != next_epoch) return std::nullopt;
    for (const LogContents::Frame& frame : log->frames) {
      const auto batches = DecodeFrame(frame.payload);
      if (!batches.ok()) return std::nullopt;
      for (const WriteBatch& batch : *batches) {
        if (!std::ranges::all_of(batch.operations, kIsLocal)) {
          return std::nullopt;
        }
      }
      next_epoch += batches->size();
      frames.push_back(frame.payload);
    }
  }
  return next_epoch == last_epoch + 1 ? std::optional(frames) : std::nullopt;
}

}  // namespace

absl::StatusOr<bool> CarryChanges(FileSystem& files, const Path& directory,
                                  uint64_t end_log, uint64_t epoch,
                                  uint64_t max_bytes) {
  AG_ASSIGN_OR_RETURN(const Manifest before, ReadManifest(directory));
  const absl::StatusOr<DirectoryContents> changes =
      ReadChanges(directory, before, end_log);
  if (!changes.ok()) return false;
  uint64_t bytes = 0;
  for (const MappedFile& log : changes->logs) bytes += log.bytes.size();
  if (bytes > max_bytes) return false;
  const std::optional<std::vector<Buffer>> frames =
      FramesToCarry(changes->logs, before.epoch + 1, epoch);
  if (!frames) return false;
  if (before.first_log == end_log) return true;  // They are carried already.
  AG_RETURN_IF_ERROR(UpdateManifest(files, directory, [&](Manifest& manifest) {
    const std::string name =
        absl::StrCat(kFilePrefix, manifest.generation, "-changes.log");
    AG_RETURN_IF_ERROR(LogWriter::WriteWhole(files, directory / name,
                                             before.epoch + 1, *frames));
    AG_ASSIGN_OR_RETURN(const Buffer written, MapFile(directory / name));
    manifest.changes = {name, Crc32c(written.bytes())};
    manifest.first_log = end_log;
    return absl::OkStatus();
  }));
  return true;
}

}  // namespace aethergraph
