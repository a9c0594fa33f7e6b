// AETHWLOG files, the write-ahead log: a header, then one checksummed frame for
// each sync. See docs/formats.md.
//
// A frame is begun only after all earlier frames are synced, so a crash can
// tear only the last one. A bad frame that is followed by a valid one therefore
// means that the file is corrupt.

#ifndef AETHERGRAPH_ENGINE_FORMATS_LOG_FILE_H_
#define AETHERGRAPH_ENGINE_FORMATS_LOG_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Version 2 differs from version 1 only in having more kinds of operation.
inline constexpr uint32_t kNewestLogVersion = 2;

// The bytes of a frame's payload, in pieces that follow one another.
using Pieces = std::span<const std::span<const std::byte>>;

uint64_t SizeOf(Pieces pieces);

// Returns a copy of the pieces, end to end.
absl::StatusOr<Buffer> JoinPieces(Pieces pieces);

// Appends frames to a new log file.
class LogWriter {
 public:
  // Creates a log whose first batch will have `first_epoch`. The file appears
  // with its whole header synced, or not at all.
  static absl::StatusOr<LogWriter> Create(FileSystem& files, const Path& path,
                                          uint64_t first_epoch,
                                          uint32_t version);

  // Begins such a log in an empty file, and syncs its header.
  static absl::StatusOr<LogWriter> Start(std::unique_ptr<WritableFile> file,
                                         uint64_t first_epoch,
                                         uint32_t version);

  // Writes and syncs a new log of the newest version, with these payloads.
  static absl::Status WriteWhole(FileSystem& files, const Path& path,
                                 uint64_t first_epoch,
                                 std::span<const Buffer> payloads);

  // Appends and syncs one frame. After a failure the file may end in a torn
  // frame, so the caller must not commit again.
  absl::Status Commit(Pieces payload);

  // The offset at which the next frame will start.
  uint64_t size() const { return size_; }

 private:
  LogWriter(std::unique_ptr<WritableFile> file, uint64_t size)
      : file_(std::move(file)), size_(size) {}

  absl::Status Append(Pieces payload);

  std::unique_ptr<WritableFile> file_;
  uint64_t size_;
};

// The complete frames of a log file.
struct LogContents {
  struct Frame {
    uint64_t offset;  // Where the frame starts in the file.
    Buffer payload;   // Aligned to 8 bytes.
  };

  uint64_t first_epoch = 0;
  std::vector<Frame> frames;
  uint64_t end = 0;  // The offset just past the last complete frame.
};

// Parses a log. A torn last frame is dropped. Damage before the last frame is
// an error that names the offset.
absl::StatusOr<LogContents> ReadLog(const Buffer& file);

// Parses only the header of a log.
absl::StatusOr<uint64_t> FirstEpochOfLog(const Buffer& file);

// Durably takes back the last frame of a log, which starts at `offset`. It then
// reads as torn. The file keeps its size, since readers may have mapped it.
absl::Status RevokeLastFrame(FileSystem& files, const Path& log,
                             uint64_t offset);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_LOG_FILE_H_
