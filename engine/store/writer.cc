#include "engine/store/writer.h"

#include <algorithm>
#include <deque>
#include <new>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"
#include "engine/store/batch_coding.h"
#include "engine/store/carried_changes.h"
#include "engine/store/deleted_since.h"
#include "engine/store/ordered_edges.h"

namespace aethergraph {
namespace {

Counter writes("store_writes_total", "Batches committed");
Counter failures("store_failures_total", "Failures that stopped writes");
Counter checkpoints("checkpoint_completed_total", "Checkpoints completed");
Counter failed_checkpoints("checkpoint_failed_total",
                           "Checkpoints that failed");
Counter waits("store_write_waits_total",
              "Writes that waited for a checkpoint to free memory");
Latency checkpointing("checkpoint_duration_seconds",
                      "Time that a checkpoint took");

absl::Status AdmitAll(const WriteBatch& batch, Admission& admission) {
  if (batch.key.size() > kMaxKeyBytes) {
    return OverLimit("an idempotency key has at most ", kMaxKeyBytes, " bytes");
  }
  const std::vector<Operation>& operations = batch.operations;
  AG_RETURN_IF_ERROR(CheckOperationCount(operations.size()));
  admission.Reserve(operations.size());
  for (size_t i = 0; i < operations.size(); ++i) {
    absl::Status status = admission.Add(operations[i]);
    if (status.ok()) continue;
    return operations.size() == 1
               ? status
               : At(absl::StrCat("write ", i + 1, " of the batch"), status);
  }
  return CheckOperationCount(admission.size());
}

// Applies batches to a draft that has no readers yet.
absl::Status ApplyUnseen(const std::vector<WriteBatch>& batches, Draft& draft) {
  for (const WriteBatch& batch : batches) {
    AG_RETURN_IF_ERROR(draft.Apply(batch).status());
    draft.Reclaim();
  }
  return absl::OkStatus();
}

// Whether some edge type has changed and keeps only one index. Its other
// direction cannot be read until the changes are merged.
bool LacksADirection(const Snapshot& snapshot) {
  for (uint32_t type = 0; type < snapshot.schema().edge_types.size(); ++type) {
    const bool has_in = snapshot.HasIndex(type, Direction::kIn);
    if (has_in && snapshot.HasIndex(type, Direction::kOut)) continue;
    const absl::StatusOr<Adjacency> edges =
        snapshot.Edges(type, has_in ? Direction::kIn : Direction::kOut);
    if (!edges.ok() || edges->changed()) return true;
  }
  return false;
}

}  // namespace

Writer::Writer(EpochClock<Snapshot>& clock, Tags& tags, LiveState state,
               std::unique_ptr<WriteLog> log, LiveOptions options,
               StoredFiles base_files)
    : clock_(clock),
      tags_(tags),
      options_(std::move(options)),
      directory_(log != nullptr ? log->directory() : Path()),
      base_files_(std::move(base_files)),
      state_(std::move(state)),
      log_(std::move(log)),
      base_bytes_(state_.draft.state().bytes()),
      change_bytes_(options_.change_bytes.value_or(MemoryForChanges())) {
  state_.draft.Publish(clock_);
  if (log_ != nullptr && options_.auto_checkpoint) {
    checkpointer_ = std::jthread(
        [this](const std::stop_token& stop) { CheckpointWhenDue(stop); });
  }
}

absl::StatusOr<WriteResult> Writer::Write(const WriteBatch& batch) {
  return Submit(
      batch.key,
      [&](Admission& admission) -> absl::StatusOr<std::optional<WriteBatch>> {
        AG_RETURN_IF_ERROR(
            admission.AllOrNothing([&] { return AdmitAll(batch, admission); }));
        return WriteBatch{admission.Take(), batch.key, batch.cursors};
      });
}

absl::StatusOr<WriteResult> Writer::Submit(const std::string& key,
                                           MakeBatch make) try {
  Request request = {key, make, std::nullopt};
  {
    const MutexLock lock(queue_mutex_);
    queue_.push_back(&request);
  }
  MutexLock lock(commit_mutex_);
  if (!request.result && IsOutOfRoom()) waits.Add();
  while (!request.result && IsOutOfRoom()) checkpoint_ended_.wait(lock);
  if (!request.result) {
    MutexLock queue_lock(queue_mutex_);
    const std::vector<Request*> group = std::exchange(queue_, {});
    queue_lock.unlock();
    CommitGroup(group);
  }
  // There is no result only if the caller who took the group ran out of memory.
  return request.result ? *std::move(request.result) : OutOfMemory();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::ApplyFrame(uint64_t first_epoch,
                                std::span<const std::byte> frame) try {
  // The batches refer to this copy, since a checkpoint may keep them.
  AG_ASSIGN_OR_RETURN(const Buffer owned, CopyOf(frame));
  AG_ASSIGN_OR_RETURN(const std::vector<WriteBatch> decoded,
                      DecodeFrame(owned));
  MutexLock lock(commit_mutex_);
  while (IsOutOfRoom()) checkpoint_ended_.wait(lock);
  AG_RETURN_IF_ERROR(CheckWritable());
  const Snapshot& newest = state_.draft.state();
  if (first_epoch != newest.epoch() + 1) {
    return absl::FailedPreconditionError(
        absl::StrCat("the frame starts at epoch ", first_epoch,
                     ", but the graph is at epoch ", newest.epoch()));
  }
  Schema schema = newest.schema();
  std::vector<const WriteBatch*> batches;
  for (const WriteBatch& batch : decoded) {
    AG_RETURN_IF_ERROR(Admit(batch, schema));
    batches.push_back(&batch);
  }
  return batches.empty() ? absl::OkStatus()
                         : Commit({&frame, 1}, batches).status();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::CheckWritable() const {
  return At("writes have stopped until the graph is reopened", failure_);
}

bool Writer::IsOutOfRoom() const {
  if (!since_checkpoint_) return false;
  // What is written during a checkpoint is applied to the new draft as well.
  const uint64_t memory = state_.draft.memory();
  const uint64_t again = memory - std::min(memory, memory_at_checkpoint_);
  return memory + kept_bytes_ + again > change_bytes_;
}

void Writer::CommitGroup(const std::vector<Request*>& group) {
  const Receipts& receipts = *state_.receipts;
  const auto earlier_result = [&](const Request* request) {
    return receipts.Find(request->key, clock_.Pin()->epoch());
  };
  std::vector<Request*> accepted;
  std::deque<WriteBatch> admitted;
  std::vector<const WriteBatch*> batches;
  std::unordered_set<std::string_view> keys;
  Admission admission(state_.draft.state());
  for (Request* request : group) {
    const std::string& key = request->key;
    if (!failure_.ok() || earlier_result(request) || keys.contains(key)) {
      continue;
    }
    absl::StatusOr<std::optional<WriteBatch>> made = request->make(admission);
    if (!made.ok()) {
      request->result = std::move(made).status();
    } else if (std::optional<WriteBatch>& batch = *made; !batch) {
      request->result = WriteResult{.epoch = state_.draft.state().epoch()};
    } else {
      accepted.push_back(request);
      batches.push_back(&admitted.emplace_back(*std::move(batch)));
      if (!key.empty()) keys.insert(key);
    }
  }

  if (!accepted.empty()) {
    // The frame is encoded before anything changes, so that running out of
    // memory here fails only this group.
    const EncodedFrame frame(log_ != nullptr ? Batches(batches) : Batches());
    auto results = Commit(frame.pieces(), batches);
    for (size_t i = 0; results.ok() && i < accepted.size(); ++i) {
      accepted[i]->result = std::move((*results)[i]);
    }
  }
  // What remains are retries, and requests that met a failure.
  for (Request* request : group) {
    if (request->result) continue;
    const std::optional<WriteResult> earlier = earlier_result(request);
    request->result =
        earlier ? absl::StatusOr<WriteResult>(*earlier) : CheckWritable();
  }
}

absl::StatusOr<std::vector<WriteResult>> Writer::Commit(Pieces frame,
                                                        Batches batches) {
  absl::Status status;
  if (log_ != nullptr) {
    status = log_->Append(state_.draft.state().epoch() + 1,
                          LogVersionFor(batches), frame);
  }
  if (status.ok()) {
    for (const std::span<const std::byte> piece : frame) {
      kept_bytes_ += piece.size();
    }
    absl::StatusOr<std::vector<WriteResult>> results = ApplyAndPublish(batches);
    if (IsCheckpointDue()) checkpoint_due_.notify_one();
    if (results.ok()) return results;
    status = results.status();
  }
  failure_ = status;
  failures.Add();
  if (options_.on_writes_stopped) options_.on_writes_stopped(status);
  options_.warn(CheckWritable().message());
  return CheckWritable();
}

absl::StatusOr<std::vector<WriteResult>> Writer::ApplyAndPublish(
    Batches batches) try {
  std::vector<WriteResult> results(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    AG_ASSIGN_OR_RETURN(results[i], state_.Apply(*batches[i]));
    if (!since_checkpoint_) continue;
    since_checkpoint_->push_back(*batches[i]);
    // An operation's arrays are blocks of the heap, which add about as much.
    kept_bytes_ += batches[i]->operations.size() * 2 * sizeof(Operation);
  }
  state_.draft.Publish(clock_);
  writes.Add(batches.size());
  return results;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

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
  const MutexLock lock(checkpoint_mutex_);
  AG_RETURN_IF_ERROR(
      RunCheckpoint([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(checkpoint_mutex_) {
        return ReplaceBase(DropRows::kAlways);
      }));
  AG_RETURN_IF_ERROR(tags_.Purge());
  return CheckNoTagHoldsDeleted(tags_, *clock_.Pin());
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::StatusOr<uint64_t> Writer::AddTag(const std::string& name) try {
  AG_RETURN_IF_ERROR(CheckName(name));
  const MutexLock no_checkpoint(checkpoint_mutex_);
  AG_ASSIGN_OR_RETURN(const TagEpochs epochs, tags_.List());
  MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckWritable());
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
  lock.unlock();
  AG_RETURN_IF_ERROR(tags_.Add(name, snapshot, end_log));
  return snapshot->epoch();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::DropTag(const std::string& name) try {
  const MutexLock no_checkpoint(checkpoint_mutex_);
  return tags_.Drop(name);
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
  if (log_ == nullptr || !failure_.ok() || base_bytes_ < kSmallBase ||
      IsMerged() || !StoresEveryIndex() ||
      LacksADirection(state_.draft.state())) {
    lock.unlock();
    return ReplaceBase(DropRows::kIfMany);
  }
  const uint64_t end_log = log_->EndFile();
  const uint64_t epoch = state_.draft.state().epoch();
  lock.unlock();
  AG_ASSIGN_OR_RETURN(
      const bool carried,
      CarryChanges(*options_.files, directory_, end_log, epoch, max_bytes));
  return carried ? absl::OkStatus() : ReplaceBase(DropRows::kIfMany);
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
  AG_RETURN_IF_ERROR(CheckWritable());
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
  AG_ASSIGN_OR_RETURN(DirectoryContents mapped,
                      ReadDataDirectory(directory_, {options_.read.storage,
                                                     Validation::kHeaderOnly,
                                                     options_.read.disk}));
  return std::move(mapped.stored);
}

bool Writer::IsCheckpointDue() const {
  if (log_ == nullptr || !failure_.ok() || log_->bytes() == 0) return false;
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
    lock.unlock();
    try {
      if (const absl::Status status = Compact(); !status.ok()) {
        options_.warn(
            At("a checkpoint failed, so the log goes on growing", status)
                .message());
      }
    } catch (const std::bad_alloc&) {
      continue;  // There is no memory even to say so, but it has been counted.
    }
  }
}

}  // namespace aethergraph
