// AETHWLOG files: a header, then one checksummed frame for each sync. See
// docs/formats.md.
//
// A frame is begun only when those before it are synced, so only the last can
// be torn. A bad frame that anything valid follows is therefore damage.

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

class LogWriter {
 public:
  // The file appears with its whole header, durably, or not at all.
  static absl::StatusOr<LogWriter> Create(FileSystem& files, const Path& path,
                                          uint64_t first_epoch);

  // Appends and syncs one frame. After a failure, append no more.
  absl::Status Commit(std::span<const std::byte> payload);

 private:
  LogWriter(std::unique_ptr<WritableFile> file, uint64_t size)
      : file_(std::move(file)), size_(size) {}

  std::unique_ptr<WritableFile> file_;
  uint64_t size_;
};

struct LogContents {
  struct Frame {
    uint64_t offset;
    Buffer payload;  // Aligned to 8.
  };

  uint64_t first_epoch = 0;
  std::vector<Frame> frames;
  uint64_t end = 0;  // Of the last whole frame.
};

// Drops a torn tail, and refuses damage before it, naming the offset.
absl::StatusOr<LogContents> ReadLog(const Buffer& file);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_LOG_FILE_H_
