// The part of Writer that replaces the manifest: checkpoints, purges and tags.

#include <algorithm>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/store/carried_changes.h"
#include "engine/store/deleted_since.h"
#include "engine/store/ordered_edges.h"
#include "engine/store/writer.h"

namespace aethergraph {
namespace {

Counter checkpoints("checkpoint_completed_total", "Checkpoints completed");
Counter failed_checkpoints("checkpoint_failed_total",
                           "Checkpoints that failed");
Latency checkpointing("checkpoint_duration_seconds",
                      "Time that a checkpoint took");

// Applies batches to a draft that has no readers yet.
absl::Status ApplyUnseen(const std::vector<WriteBatch>& batches, Draft& draft) {
  for (const WriteBatch& batch : batches) {
    AG_RETURN_IF_ERROR(draft.Apply(batch).status());
    draft.Reclaim();
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Writer::Compact() {
  const MutexLock lock(checkpoint_mutex_);
  return RunCheckpoint([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_) {
    return ReplaceBase(DropRows::kIfMany);
  });
}

absl::Status Writer::Checkpoint() {
  const MutexLock lock(checkpoint_mutex_);
  return RunCheckpoint([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_) {
    return CarryOrMerge();
  });
}

absl::Status Writer::Purge() try {
  const MutexLock no_checkpoint(checkpoint_mutex_);
  MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckLeading());
  lock.unlock();
  AG_RETURN_IF_ERROR(PurgeFiles(/*repeated=*/false));
  lock.lock();
  AG_RETURN_IF_ERROR(ShareMarks());
  lock.unlock();
  return CheckNoTagHoldsDeleted(tags_, *clock_.Pin());
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::PurgeFiles(bool repeated) {
  const uint64_t below = clock_.Pin()->epoch() + 1;
  AG_RETURN_IF_ERROR(
      RunCheckpoint([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_) {
        // The tags are inside, so that `on_checkpoint` follows all the work.
        const absl::Status merged = ReplaceBase(DropRows::kAlways);
        return merged.ok() ? tags_.Purge() : merged;
      }));
  if (directory_.empty()) return absl::OkStatus();
  AG_RETURN_IF_ERROR(KeptLogs(directory_).DropBelow(*options_.files, below));
  const MutexLock lock(commit_mutex_);
  if (repeated) return SetCursors({{kPurgeDoneCursor, below}});
  return SetCursors({{kPurgeAskedCursor, below}, {kPurgeDoneCursor, below}});
}

absl::StatusOr<uint64_t> Writer::AddTag(const std::string& name) try {
  AG_RETURN_IF_ERROR(CheckName(name));
  const MutexLock no_checkpoint(checkpoint_mutex_);
  AG_ASSIGN_OR_RETURN(const TagEpochs epochs, tags_.List());
  MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckLeading());
  const PinnedSnapshot snapshot = clock_.Pin();
  if (const auto taken = epochs.find(name); taken != epochs.end()) {
    if (taken->second == snapshot->epoch()) return taken->second;
    return Invalid("the tag ", Quote(name), " exists already, at epoch ",
                   taken->second, ": drop it first");
  }
  if (epochs.size() == kMaxTags) {
    return OverLimit("a graph has at most ", kMaxTags, " tags");
  }
  const uint64_t end_log = log_ != nullptr ? log_->EndFile() : 0;
  // Followers must hear of the tag before they get the next frame.
  if (sharing_) {
    AG_RETURN_IF_ERROR(tags_.Add(name, snapshot, end_log));
  } else {
    lock.unlock();
    AG_RETURN_IF_ERROR(tags_.Add(name, snapshot, end_log));
    lock.lock();
  }
  AG_RETURN_IF_ERROR(ShareMarks());
  return snapshot->epoch();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::DropTag(const std::string& name) try {
  const MutexLock no_checkpoint(checkpoint_mutex_);
  if (options_.followers != nullptr) {
    AG_RETURN_IF_ERROR(options_.followers->CheckLeading());
  }
  AG_RETURN_IF_ERROR(tags_.Drop(name));
  const MutexLock lock(commit_mutex_);
  return ShareMarks();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::RunCheckpoint(
    absl::FunctionRef<absl::Status()> make) const {
  const Latency::Timer timer(checkpointing);
  absl::Status status = make();
  (status.ok() ? checkpoints : failed_checkpoints).Add();
  if (options_.on_checkpoint) options_.on_checkpoint(status);
  return status;
}

absl::Status Writer::CarryOrMerge() try {
  // A base below this size is merged in a few milliseconds.
  constexpr uint64_t kSmallBase = uint64_t{1} << 20;
  MutexLock lock(commit_mutex_);
  const uint64_t max_bytes = base_bytes_ / 64;
  if (log_ == nullptr || !CheckWritable().ok() || base_bytes_ < kSmallBase ||
      IsMerged() || !StoresEveryIndex()) {
    lock.unlock();
    return ReplaceBase(DropRows::kIfMany);
  }
  const uint64_t end_log = log_->EndFile();
  const uint64_t epoch = state_.draft.state().epoch();
  lock.unlock();
  AG_ASSIGN_OR_RETURN(
      const bool carried,
      CarryChanges(*options_.files, directory_, end_log, epoch, max_bytes));
  if (!carried) return ReplaceBase(DropRows::kIfMany);
  lock.lock();
  // After a failure, the draft may not match what readers have seen.
  if (!failure_.ok()) return absl::OkStatus();
  state_.draft.NoteCarried();
  state_.draft.Publish(clock_);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::ReplaceBase(DropRows drop) try {
  const absl::Cleanup stop_keeping_batches = [this] {
    const MutexLock lock(commit_mutex_);
    since_checkpoint_.reset();
    checkpoint_ended_.notify_all();
  };
  MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckWritable());
  if (drop == DropRows::kIfMany && IsMerged()) return absl::OkStatus();
  // The log's size and the memory now count from here, so that after a failure
  // the next try waits as long.
  memory_at_checkpoint_ = state_.draft.memory();
  kept_bytes_ = 0;
  const uint64_t first_log = log_ != nullptr ? log_->BeginCheckpoint() : 0;
  auto snapshot = std::make_unique<PinnedSnapshot>(clock_.Pin());
  const uint64_t epoch = (*snapshot)->epoch();
  StoredGraph stored = {.epoch = epoch,
                        .receipts = state_.receipts->ToStored(epoch),
                        .cursors = (*snapshot)->cursors(),
                        .files = base_files_};
  const Indexes indexes = state_.draft.indexes();
  std::vector<WriteBatch>& since = since_checkpoint_.emplace();
  lock.unlock();

  AG_ASSIGN_OR_RETURN(StoredGraph base, NewBase(**snapshot, std::move(stored),
                                                first_log, indexes, drop));
  AG_ASSIGN_OR_RETURN(Draft draft, Draft::Over(base, indexes));
  OrderedEdges::BuildAhead(**snapshot, draft.state());
  snapshot.reset();
  const uint64_t base_bytes = draft.state().bytes();
  // Catch up a few times while writes go on, so that little is left to apply
  // while they are held.
  constexpr int kRoundsWithoutLock = 3;
  for (int round = 0; round < kRoundsWithoutLock; ++round) {
    lock.lock();
    const std::vector<WriteBatch> batches = std::exchange(since, {});
    lock.unlock();
    AG_RETURN_IF_ERROR(ApplyUnseen(batches, draft));
  }
  lock.lock();
  // After a failure, `since` may not match what readers have seen.
  AG_RETURN_IF_ERROR(CheckNotFailed());
  AG_RETURN_IF_ERROR(ApplyUnseen(since, draft));
  draft.Inherit(state_.draft);
  state_.draft = std::move(draft);
  state_.draft.Publish(clock_);
  base_bytes_ = base_bytes;
  memory_at_checkpoint_ = 0;
  lock.unlock();  // Unmapping the old files may take a while.
  base_files_ = std::move(base.files);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

bool Writer::IsMerged() const {
  return !state_.draft.state().changed() &&
         (log_ == nullptr || (log_->bytes() == 0 && StoresEveryIndex()));
}

bool Writer::StoresEveryIndex() const {
  const Snapshot& newest = state_.draft.state();
  const size_t types = newest.base().schema().edge_types.size();
  for (uint32_t type = 0; type < types; ++type) {
    for (const Direction direction : {Direction::kIn, Direction::kOut}) {
      if (newest.HasIndex(type, direction) &&
          !base_files_.Find(
              *newest.base().topology(type).IndexIfBuilt(direction))) {
        return false;
      }
    }
  }
  return true;
}

absl::StatusOr<StoredGraph> Writer::NewBase(const Snapshot& snapshot,
                                            StoredGraph stored,
                                            uint64_t first_log, Indexes indexes,
                                            DropRows drop) const {
  std::optional<MemoryBudget> budget;
  if (!directory_.empty()) {
    budget.emplace(MemoryToFlatten(snapshot), directory_);
  }
  AG_ASSIGN_OR_RETURN(stored.graph, Flatten(snapshot, drop));
  if (directory_.empty()) return stored;
  AG_RETURN_IF_ERROR(stored.graph.RunDeferredChecks());
  AG_RETURN_IF_ERROR(ReplaceGeneration(*options_.files, directory_, stored,
                                       indexes, first_log));
  stored = {};
  budget.reset();
  ReadOptions unchecked = options_.read;
  unchecked.validation = Validation::kHeaderOnly;
  AG_ASSIGN_OR_RETURN(DirectoryContents mapped,
                      ReadDataDirectory(directory_, unchecked));
  return std::move(mapped.stored);
}

bool Writer::IsCheckpointDue() const {
  if (log_ == nullptr || !failure_.ok() || !state_.in_doubt.empty()) {
    return false;
  }
  if (purge_due_) return true;
  if (log_->bytes() == 0) return false;
  return log_->bytes() > std::max(options_.checkpoint_bytes, base_bytes_ / 8) ||
         state_.draft.memory() > memory_at_checkpoint_ + change_bytes_ / 4;
}

void Writer::CheckpointWhenDue(const std::stop_token& stop) {
  const auto is_due = [&]() ABSL_SHARED_LOCKS_REQUIRED(commit_mutex_) {
    return IsCheckpointDue();
  };
  while (true) {
    MutexLock lock(commit_mutex_);
    if (!checkpoint_due_.wait(lock, stop, is_due) || stop.stop_requested()) {
      return;
    }
    const bool purge = std::exchange(purge_due_, false);
    lock.unlock();
    try {
      const absl::Status status =
          purge ? RepeatPurge(stop)
                : At("a checkpoint failed, so the log goes on growing",
                     Compact());
      if (!status.ok()) options_.warn(status.message());
    } catch (const std::bad_alloc&) {
      continue;  // There is no memory even to say so, but it has been counted.
    }
  }
}

}  // namespace aethergraph
