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
// 5. In a cluster, a frame is applied only once every member in sync has logged
//    it. If that cannot be learned, the frame is left in doubt, and nothing
//    else is logged or checkpointed until it is settled. So only the last frame
//    of a log can ever be taken back, and no reader has seen it.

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
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/formats/backup.h"
#include "engine/formats/read_options.h"
#include "engine/os/file_system.h"
#include "engine/store/admission.h"
#include "engine/store/flatten.h"
#include "engine/store/followers.h"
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
  // running checkpoint once they have used it. Only tests set this.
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

  // The remaining options are for a durable graph that has copies.
  std::shared_ptr<Followers> followers = nullptr;
  uint64_t keep_log_bytes = uint64_t{1} << 30;  // See KeptLogs.
  // Whether to leave the last frame of a cluster's log in doubt; see Recover.
  bool may_follow = false;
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

  // The remaining methods are for a durable graph that has copies. These three
  // are for a primary.

  // Starts to keep logs, and gives the graph `identity` if it has none.
  absl::Status KeepLog(uint64_t identity);
  // Tells the options' followers the present state, and from then on, the marks
  // whenever they change.
  absl::Status Share();
  // Waits for copies of the frame that is in doubt, if any, and applies it.
  absl::Status CommitDoubtful();

  // Returns the lineage without and with the frame that is in doubt.
  std::pair<Lineage, Lineage> Lineages();

  // Logs frames of another store, with one sync, and applies them. Their first
  // batch made `first_epoch` there; those that this store has are passed over.
  // A store that starts as a copy and takes every frame has the same epochs,
  // ids, idempotency keys and cursors as the original. Frames that are refused
  // change nothing.
  //
  // Between the two steps it calls `await_commit`, under the writer's lock. If
  // that fails, the frames are left in doubt, as one.
  absl::Status ApplyFrames(uint64_t first_epoch, std::span<const Buffer> frames,
                           absl::FunctionRef<absl::Status()> await_commit);

  // Applies the frame that is in doubt, or takes it back.
  absl::Status Settle(bool committed);

  // Repeats another store's marks, up to the present epoch. A purge runs in the
  // background, also after a restart. It returns false if this store has passed
  // the epoch of a tag that it lacks.
  absl::StatusOr<bool> CopyMarks(const Marks& marks);

  // Replaces the graph with the files that `read` passes to its sink, while
  // reads go on. They must be of a later state of this graph, unless this one
  // is `disposable`.
  absl::Status ReplaceWithCopy(absl::FunctionRef<absl::Status(FileSink)> read,
                               bool disposable);

 private:
  struct Request {
    const std::string& key;
    MakeBatch make;
    // Set by whoever commits the batch, under commit_mutex_.
    std::optional<absl::StatusOr<WriteResult>> result;
  };
  using Batches = std::span<const WriteBatch* const>;

  // The cursors that hold Marks::purged_below: as the primary has it, and as it
  // is true of this store's files.
  static constexpr char kPurgeAskedCursor[] = "purge/asked";
  static constexpr char kPurgeDoneCursor[] = "purge/done";

  // Queues a request, and returns once it has been committed or refused.
  absl::StatusOr<WriteResult> Submit(const std::string& key, MakeBatch make);
  absl::Status CheckNotFailed() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);
  // These also fail while a frame is in doubt, and the second on a follower.
  absl::Status CheckWritable() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);
  absl::Status CheckLeading() const ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_);
  // Gives every request of the group its result.
  void CommitGroup(const std::vector<Request*>& group)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Logs `frame`, which encodes the admitted `batches`, waits for its copies,
  // and then applies and publishes them.
  absl::StatusOr<std::vector<WriteResult>> Commit(Pieces frame, Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // A failure of one of these two steps stops all further writes.
  absl::Status Log(Pieces frame, Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::StatusOr<std::vector<WriteResult>> ApplyAndPublish(Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Returns `outcome`, and if that is an error, leaves the batches in doubt.
  absl::Status DoubtUnless(const absl::Status& outcome, Batches batches)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  absl::Status SettleLocked(bool committed)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Stops all further writes, and returns the error that they get.
  absl::Status Stop(const absl::Status& cause)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);

  // Stores cursors in the manifest, without making an epoch.
  absl::Status SetCursors(const std::vector<CursorMove>& cursors)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_, commit_mutex_);
  absl::StatusOr<Marks> CurrentMarks() const;
  // Offers the marks to the followers, and waits for their copies.
  absl::Status ShareMarks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(commit_mutex_);
  // Purges, but does not look for tags that hold what was deleted. Unless
  // it is `repeated` from a primary, followers must repeat it.
  absl::Status PurgeFiles(bool repeated)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_);
  // Whether a purge that a primary made has yet to be repeated here.
  bool OwesPurge() const;
  // Makes that purge. After a failure, it waits and makes it due again.
  absl::Status RepeatPurge(const std::stop_token& stop);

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
  // Whether this writer made the last frame, so that its run goes on.
  bool in_run_ ABSL_GUARDED_BY(commit_mutex_) = false;
  bool sharing_ ABSL_GUARDED_BY(commit_mutex_) = false;  // See Share.
  bool purge_due_ ABSL_GUARDED_BY(commit_mutex_) = false;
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
