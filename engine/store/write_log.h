#ifndef AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_
#define AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "engine/formats/log_file.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// The write-ahead log of a data directory, which is a series of numbered files.
// It only makes frames durable, and knows nothing of what they hold. For one
// thread at a time.
class WriteLog {
 public:
  // `next_file` is the number for the next file, and `bytes` the size of the
  // logs that the directory has already.
  WriteLog(FileSystem& files, Path directory, DirectoryLock lock,
           uint64_t next_file, uint64_t bytes);

  const Path& directory() const { return directory_; }

  // The bytes logged since the last BeginCheckpoint.
  uint64_t bytes() const { return bytes_; }

  // Appends and syncs a frame whose first batch makes the epoch `first_epoch`.
  // A frame that needs a later `version` than the open file's starts a new
  // file. After a failure the tail of the log is in doubt, so append no more.
  absl::Status Append(uint64_t first_epoch, uint32_t version, Pieces frame);

  // Makes later frames go to a new file, and returns that file's number.
  uint64_t EndFile();
  // Does the same for a checkpoint, which makes all earlier files obsolete.
  uint64_t BeginCheckpoint() {
    bytes_ = 0;
    return EndFile();
  }

 private:
  FileSystem& files_;
  const Path directory_;
  const DirectoryLock lock_;
  uint64_t next_file_;
  uint64_t bytes_;
  std::unique_ptr<LogWriter> file_;  // Null until a frame needs it.
  uint32_t version_ = 0;             // The format version of `file_`.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITE_LOG_H_
