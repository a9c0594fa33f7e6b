#include "engine/store/write_log.h"

#include <new>
#include <utility>

#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/formats/data_directory.h"

namespace aethergraph {
namespace {

Counter syncs("log_syncs_total", "Frames written to the log and synced");
Counter logged_bytes("log_bytes_total", "Bytes of batches in those frames");
Latency syncing("log_sync_seconds", "Time to write and sync a frame");

}  // namespace

WriteLog::WriteLog(FileSystem& files, Path directory, DirectoryLock lock,
                   Tail tail, uint64_t keep_bytes)
    : files_(files),
      directory_(std::move(directory)),
      lock_(std::move(lock)),
      kept_(directory_),
      keep_bytes_(keep_bytes),
      keeping_(kept_.enabled()),
      tail_(std::move(tail)) {}

absl::Status WriteLog::Append(uint64_t first_epoch, uint32_t version,
                              Pieces frame) try {
  if (file_ == nullptr || version > version_) {
    const Path path = LogPath(directory_, tail_.next_file++);
    AG_ASSIGN_OR_RETURN(LogWriter file,
                        LogWriter::Create(files_, path, first_epoch, version));
    version_ = version;
    file_ = std::make_unique<LogWriter>(std::move(file));
    tail_.last_file = path.filename();
    // If this fails, a follower that needs the log copies the graph instead.
    if (keeping_) kept_.Add(path, first_epoch, keep_bytes_).IgnoreError();
  }
  tail_.last_frame = file_->size();
  const uint64_t size = SizeOf(frame);
  tail_.bytes += size;
  const Latency::Timer timer(syncing);
  AG_RETURN_IF_ERROR(file_->Commit(frame));
  syncs.Add();
  logged_bytes.Add(size);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status WriteLog::RevokeLast() {
  EndFile();
  return RevokeLastFrame(files_, directory_ / tail_.last_file,
                         tail_.last_frame);
}

absl::Status WriteLog::Keep() {
  if (!keeping_) AG_RETURN_IF_ERROR(kept_.Enable(files_));
  keeping_ = true;
  return absl::OkStatus();
}

absl::Status WriteLog::Restart(Tail tail) {
  EndFile();
  tail_ = std::move(tail);
  return kept_.Enable(files_);
}

uint64_t WriteLog::EndFile() {
  file_.reset();
  return tail_.next_file;
}

}  // namespace aethergraph
