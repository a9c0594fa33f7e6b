// The one writer of a live graph. It admits each batch, appends it to the
// WriteLog, applies it to the LiveState, and publishes the new epoch.
//
// Thread-safe. Callers queue their batches, and whoever gets `commit_mutex_`
// commits all that are queued, in one frame with one sync. Invariants:
// 1. A batch is published only when it is synced, and acknowledged only when it
//    is published.
// 2. After a failure to log or apply, the log's tail or the draft is in doubt,
//    so nothing more is written. Reads go on.
// 3. A checkpoint holds `commit_mutex_` only to start a new log, and to put the
//    new base in place after catching up with the batches committed meanwhile.
// 4. A checkpoint never waits for a writer that waits for it: the wait lets go
//    of `commit_mutex_`.

#ifndef AETHERGRAPH_ENGINE_STORE_WRITER_H_
#define AETHERGRAPH_ENGINE_STORE_WRITER_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"
#include "engine/store/admission.h"
#include "engine/store/flatten.h"
#include "engine/store/live_state.h"
#include "engine/store/tags.h"
#include "engine/store/write_log.h"

namespace aethergraph {

struct LiveOptions {
  // The directions to index. By default they are the stored ones, and both for
  // a new graph.
  std::optional<Indexes> indexes;
  ReadOptions read;
  Residents residents;

  // A durable graph checkpoints by itself when its logs outgrow both this and
  // an eighth of its base, or when its changes take a quarter of the memory
  // that is set aside for them.
  bool auto_checkpoint = true;
  uint64_t checkpoint_bytes = uint64_t{32} << 20;
  // The memory for changes, by default MemoryForChanges(). Writers wait for a
  // running checkpoint once they have used it.
  std::optional<uint64_t> change_bytes;
  // Called after each checkpoint, from any thread.
  std::function<void(const absl::Status&)> on_checkpoint;

  // Called once, with the cause, if writes stop because logging or applying has
  // failed. It runs under the writer's lock, so it must not call the store.
  std::function<void(const absl::Status&)> on_writes_stopped;

  // Reports what an operator should know, such as a failed checkpoint in the
  // background. It is called from any thread.
  std::function<void(std::string_view)> warn = [](std::string_view message) {
    LOG(WARNING) << message;
  };

  FileSystem* files = &FileSystem::Real();
};

// Puts a batch together in the writer's turn, by adding operations to the
// admission and taking them. It returns nullopt to commit nothing. It may run
// on another caller's thread, and must not write to the store.
using MakeBatch =
    absl::FunctionRef<absl::StatusOr<std::optional<WriteBatch>>(Admission&)>;

class Writer {
 public:
  // Publishes `state`. The clock and the tags outlive the writer. `log` is null
  // for a graph in memory. `base_files` are those that the base was read from.
  Writer(EpochClock<Snapshot>& clock, Tags& tags, LiveState state,
         std::unique_ptr<WriteLog> log, LiveOptions options,
         StoredFiles base_files = {});

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch);
  // Commits what `make` returns. That is for streams, which keep some messages
  // of a batch and refuse others. If `make` fails, it must have admitted
  // nothing.
  absl::StatusOr<WriteResult> WriteInTurn(MakeBatch make) {
    return Submit("", make);
  }

  // Commits a frame of another store's log, whose first batch made the epoch
  // `first_epoch` there. That must be the next epoch here. A store that starts
  // as a copy and takes every frame has the same epochs, ids, idempotency keys
  // and cursors as the original. A frame that is refused changes nothing.
  absl::Status ApplyFrame(uint64_t first_epoch,
                          std::span<const std::byte> frame);

  // Merges the changes into a new base, while reads and writes go on. If it
  // fails, nothing is lost and the graph works as before. With nothing to
  // merge, it does nothing.
  absl::Status Compact();

  // Trims the logs at the least cost. It carries the changes if they are small
  // beside a stored base (see carried_changes.h), and otherwise compacts.
  absl::Status Checkpoint();

  // Makes a checkpoint after which no file has a byte of a deleted node, a
  // deleted edge or a dropped attribute. If tags from before those deletes keep
  // that from being true, it does all the rest and then fails, naming them.
  absl::Status Purge();

  // Tags the newest epoch, and returns it. A name that is taken is refused,
  // unless it names that epoch already.
  absl::StatusOr<uint64_t> AddTag(const std::string& name);
  absl::Status DropTag(const std::string& name);

 private:
  struct Request {
    const std::string& key;
    MakeBatch make;
    // Set by whoever commits the batch, under commit_mutex_.
    std::optional<absl::StatusOr<WriteResult>> result;
  };
  using Batches = std::span<const WriteBatch* const>;

  // Queues a request, and returns once it has been committed or refused.
  absl::StatusOr<WriteResult> Submit(const std::string& key, MakeBatch make);
  absl::Status CheckWritable() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);
  // Gives every request of the group its result.
  void CommitGroup(const std::vector<Request*>& group)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Logs `frame`, which encodes the admitted `batches`, and then applies and
  // publishes them. A failure stops all further writes.
  absl::StatusOr<std::vector<WriteResult>> Commit(Pieces frame, Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::StatusOr<std::vector<WriteResult>> ApplyAndPublish(Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);

  // Whether writers must wait for the running checkpoint to free memory.
  bool IsOutOfRoom() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);

  // Calls `make`, and reports the outcome to the metrics and the options.
  absl::Status RunCheckpoint(absl::FunctionRef<absl::Status()> make) const;
  absl::Status CarryOrMerge() ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_);
  absl::Status ReplaceBase(DropRows drop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_);
  // Whether a checkpoint would only reproduce the base and its files.
  bool IsMerged() const
      ABSL_SHARED_LOCKS_REQUIRED(checkpoint_mutex_, commit_mutex_);
  // Whether the graph was opened with no index that is not stored.
  bool StoresEveryIndex() const
      ABSL_SHARED_LOCKS_REQUIRED(checkpoint_mutex_, commit_mutex_);
  // Merges the snapshot into `stored`, and replaces the directory's graph with
  // it.
  absl::StatusOr<StoredGraph> NewBase(const Snapshot& snapshot,
                                      StoredGraph stored, uint64_t first_log,
                                      Indexes indexes, DropRows drop) const;
  bool IsCheckpointDue() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);
  void CheckpointWhenDue(const std::stop_token& stop);

  EpochClock<Snapshot>& clock_;
  Tags& tags_;
  const LiveOptions options_;
  const Path directory_;  // Empty for a graph in memory.

  Mutex queue_mutex_;
  std::vector<Request*> queue_ ABSL_GUARDED_BY(queue_mutex_);

  // Held by whoever may replace the manifest.
  Mutex checkpoint_mutex_ ABSL_ACQUIRED_BEFORE(commit_mutex_);
  StoredFiles base_files_ ABSL_GUARDED_BY(checkpoint_mutex_);

  Mutex commit_mutex_;
  LiveState state_ ABSL_GUARDED_BY(commit_mutex_);
  const std::unique_ptr<WriteLog> log_ ABSL_PT_GUARDED_BY(commit_mutex_);
  // Why writes have stopped. It is kept without added words, because there may
  // be no memory for them when it is set.
  absl::Status failure_ ABSL_GUARDED_BY(commit_mutex_);
  // The batches committed since the running checkpoint began; unset if none
  // runs.
  std::optional<std::vector<WriteBatch>> since_checkpoint_
      ABSL_GUARDED_BY(commit_mutex_);
  uint64_t base_bytes_ ABSL_GUARDED_BY(commit_mutex_);
  std::condition_variable_any checkpoint_due_;

  const uint64_t change_bytes_;  // See LiveOptions.
  // The draft's memory when the last checkpoint began, or zero if that has
  // replaced the draft.
  uint64_t memory_at_checkpoint_ ABSL_GUARDED_BY(commit_mutex_) = 0;
  // The memory of all the batches that the running checkpoint has had to keep.
  uint64_t kept_bytes_ ABSL_GUARDED_BY(commit_mutex_) = 0;
  std::condition_variable checkpoint_ended_;

  std::jthread checkpointer_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_WRITER_H_
