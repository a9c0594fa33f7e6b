// The one writer of a live graph: validate, log, sync, apply, publish.
//
// Thread-safe. Callers queue their batches, and whoever gets `commit_mutex_`
// commits all that are queued, in one frame with one sync. Invariants:
// 1. A batch is published only when it is synced, and acknowledged only when it
//    is published.
// 2. After a failure to log or apply, the log's tail or the draft is in doubt,
//    so nothing more is written. Reads go on.
// 3. A checkpoint holds `commit_mutex_` only to start a new log, and to put the
//    new base in place after catching up with the batches committed meanwhile.

#ifndef AETHERGRAPH_ENGINE_STORE_WRITER_H_
#define AETHERGRAPH_ENGINE_STORE_WRITER_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/log_file.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"
#include "engine/store/recovery.h"

namespace aethergraph {

struct LiveOptions {
  // The directions to keep: by default those stored, and both for a new graph.
  std::optional<Indexes> indexes;
  ReadOptions read;
  Residents residents;

  // A durable graph checkpoints by itself when its logs outgrow both this and
  // an eighth of its base.
  bool auto_checkpoint = true;
  uint64_t checkpoint_bytes = uint64_t{32} << 20;
  std::function<void(const absl::Status&)> on_checkpoint;  // From any thread.

  // Called once, with the cause, if writes stop because logging or applying has
  // failed. It runs under the writer's lock, so it must not call the store.
  std::function<void(const absl::Status&)> on_writes_stopped;

  // Told of trouble that no caller hears of, or not only the caller should.
  // From any thread.
  std::function<void(std::string_view)> warn = [](std::string_view message) {
    LOG(WARNING) << message;
  };

  FileSystem* files = &FileSystem::Real();
};

class Writer {
 public:
  // Where a durable graph lives.
  struct Home {
    Path directory;
    DirectoryLock lock;
    uint64_t next_log = 0;
  };

  // Publishes the recovered state. The clock outlives the writer.
  Writer(EpochClock<Snapshot>& clock, Recovered state, std::optional<Home> home,
         LiveOptions options);

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch);

  // Merges the changes into a new base, while reads and writes go on. If it
  // fails, nothing is lost and the graph works as before.
  absl::Status Checkpoint();

 private:
  struct Request {
    const WriteBatch& batch;
    std::optional<absl::StatusOr<WriteResult>> result;
  };

  absl::Status CheckWritable() const;
  void Commit(const std::vector<Request*>& group);
  absl::Status Log(std::span<const std::byte> frame);
  absl::Status Apply(const std::vector<Request*>& accepted);

  absl::Status Rebase();
  absl::StatusOr<Draft> NewBase(const Snapshot& snapshot, StoredGraph stored,
                                uint64_t first_log, Indexes indexes) const;
  bool IsCheckpointDue() const;
  void CheckpointWhenDue(const std::stop_token& stop);

  EpochClock<Snapshot>& clock_;
  const LiveOptions options_;

  std::mutex queue_mutex_;
  std::vector<Request*> queue_;

  std::mutex checkpoint_mutex_;  // Taken before commit_mutex_.

  std::mutex commit_mutex_;  // Guards all below, and each request's result.
  Recovered state_;
  std::optional<Home> home_;
  std::unique_ptr<LogWriter> log_;  // Begun by the first write that needs it.
  absl::Status failure_;  // As it came, since setting it must take no memory.
  // While one is running.
  std::optional<std::vector<WriteBatch>> since_checkpoint_;
  uint64_t base_bytes_;
  std::condition_variable_any due_;

  std::jthread checkpointer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITER_H_
