// Keeps logs for followers after checkpoints have made them obsolete.
//
// Each log has a second name, a hard link, in the directory's folder for
// replication. The name has its first epoch. A link is never synced, since a
// follower that misses one only has to copy the graph afresh.

#ifndef AETHERGRAPH_ENGINE_STORE_KEPT_LOGS_H_
#define AETHERGRAPH_ENGINE_STORE_KEPT_LOGS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// The encoded batches that made the epochs from `first_epoch` to `last_epoch`.
struct LoggedFrame {
  uint64_t first_epoch = 0;
  uint64_t last_epoch = 0;
  Buffer bytes;
};

class KeptLogs {
 public:
  explicit KeptLogs(const Path& directory);

  // Whether the graph keeps logs. Once it has started to, it always does.
  bool enabled() const;

  // Starts to keep logs, and keeps those that the directory has now.
  absl::Status Enable(FileSystem& files) const;

  // Keeps a log, and lets go of the oldest others beyond `max_bytes`.
  absl::Status Add(const Path& log, uint64_t first_epoch,
                   uint64_t max_bytes) const;

  // Durably lets go of the logs that start at an epoch below `end`.
  absl::Status DropBelow(FileSystem& files, uint64_t end) const;

  // Returns the frame that has `epoch`, and the later frames of its log. There
  // are none if it is not kept. Any thread may call this at any time.
  absl::StatusOr<std::vector<LoggedFrame>> ReadFrom(uint64_t epoch) const;

 private:
  // Returns the first epoch of each kept log, in ascending order.
  absl::StatusOr<std::vector<uint64_t>> List() const;
  Path PathOf(uint64_t first_epoch) const;

  Path directory_;
  Path folder_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_KEPT_LOGS_H_
