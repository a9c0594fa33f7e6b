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
                   uint64_t next_file, uint64_t bytes)
    : files_(files),
      directory_(std::move(directory)),
      lock_(std::move(lock)),
      next_file_(next_file),
      bytes_(bytes) {}

absl::Status WriteLog::Append(uint64_t first_epoch, uint32_t version,
                              Pieces frame) try {
  if (file_ == nullptr || version > version_) {
    AG_ASSIGN_OR_RETURN(
        LogWriter file,
        LogWriter::Create(files_, LogPath(directory_, next_file_++),
                          first_epoch, version));
    version_ = version;
    file_ = std::make_unique<LogWriter>(std::move(file));
  }
  uint64_t size = 0;
  for (const std::span<const std::byte> piece : frame) size += piece.size();
  bytes_ += size;
  const Latency::Timer timer(syncing);
  AG_RETURN_IF_ERROR(file_->Commit(frame));
  syncs.Add();
  logged_bytes.Add(size);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

uint64_t WriteLog::EndFile() {
  file_.reset();
  return next_file_;
}

}  // namespace aethergraph
