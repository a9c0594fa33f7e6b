#ifndef AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_
#define AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "engine/formats/log_file.h"
#include "engine/os/file_system.h"
#include "engine/store/kept_logs.h"

namespace aethergraph {

// The write-ahead log of a data directory, which is a series of numbered files.
// It only makes frames durable, and knows nothing of what they hold. For one
// thread at a time.
class WriteLog {
 public:
  // Where the logs that a directory has already end.
  struct Tail {
    uint64_t next_file = 0;  // The number for the next file.
    uint64_t bytes = 0;      // The size of the logs since the last checkpoint.
    // The name of the file with the last frame, and the frame's offset.
    Path last_file = {};
    uint64_t last_frame = 0;
  };

  // `keep_bytes` limits the logs that are kept for followers; see KeptLogs.
  WriteLog(FileSystem& files, Path directory, DirectoryLock lock, Tail tail,
           uint64_t keep_bytes);

  const Path& directory() const { return directory_; }

  // The bytes logged since the last BeginCheckpoint.
  uint64_t bytes() const { return tail_.bytes; }

  // Appends and syncs a frame whose first batch makes the epoch `first_epoch`.
  // A frame that needs a later `version` than the open file's starts a new
  // file. After a failure the tail of the log is in doubt, so append no more.
  absl::Status Append(uint64_t first_epoch, uint32_t version, Pieces frame);

  // Takes back the last frame, which must not have been applied.
  absl::Status RevokeLast();

  // Keeps the logs for followers from now on.
  absl::Status Keep();

  // Goes on after other logs, which have replaced the directory's.
  absl::Status Restart(Tail tail);

  // Makes later frames go to a new file, and returns that file's number.
  uint64_t EndFile();
  // Does the same for a checkpoint, which makes all earlier files obsolete.
  uint64_t BeginCheckpoint() {
    tail_.bytes = 0;
    return EndFile();
  }

 private:
  FileSystem& files_;
  const Path directory_;
  const DirectoryLock lock_;
  const KeptLogs kept_;
  const uint64_t keep_bytes_;
  bool keeping_;
  Tail tail_;
  std::unique_ptr<LogWriter> file_;  // Null until a frame needs it.
  uint32_t version_ = 0;             // The format version of `file_`.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_
