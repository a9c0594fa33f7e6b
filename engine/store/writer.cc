#include "engine/store/writer.h"

#include <algorithm>
#include <new>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/store/batch_coding.h"
#include "engine/store/flatten.h"

namespace aethergraph {
namespace {

Counter writes("store_writes_total", "Batches committed");
Counter failures("store_failures_total", "Failures that stopped writes");
Counter syncs("log_syncs_total", "Frames written to the log and synced");
Counter logged_bytes("log_bytes_total", "Bytes of batches in those frames");
Latency syncing("log_sync_seconds", "Time to write and sync a frame");
Counter checkpoints("checkpoint_completed_total", "Checkpoints completed");
Counter failed_checkpoints("checkpoint_failed_total",
                           "Checkpoints that failed");
Latency checkpointing("checkpoint_duration_seconds",
                      "Time that a checkpoint took");

}  // namespace

Writer::Writer(EpochClock<Snapshot>& clock, Recovered state,
               std::optional<Home> home, LiveOptions options)
    : clock_(clock),
      options_(std::move(options)),
      state_(std::move(state)),
      home_(std::move(home)),
      base_bytes_(state_.draft.state().bytes()) {
  state_.draft.Publish(clock_);
  if (home_ && options_.auto_checkpoint) {
    checkpointer_ = std::jthread(
        [this](const std::stop_token& stop) { CheckpointWhenDue(stop); });
  }
}

absl::StatusOr<WriteResult> Writer::Write(const WriteBatch& batch) try {
  Request request = {batch, std::nullopt};
  {
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(&request);
  }
  const std::scoped_lock lock(commit_mutex_);
  if (!request.result) {
    std::unique_lock queue_lock(queue_mutex_);
    const std::vector<Request*> group = std::exchange(queue_, {});
    queue_lock.unlock();
    Commit(group);
  }
  // It has none only if the caller who took its group ran out of memory.
  return request.result ? *std::move(request.result) : OutOfMemory();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::CheckWritable() const {
  return At("writes have stopped until the graph is reopened", failure_);
}

// Gives every request its result.
void Writer::Commit(const std::vector<Request*>& group) {
  std::vector<Request*> accepted;
  std::unordered_set<std::string_view> keys;
  Schema schema = state_.draft.state().schema();
  for (Request* request : group) {
    const std::string& key = request->batch.key;
    if (!failure_.ok() || state_.receipts.Find(key) || keys.contains(key)) {
      continue;
    }
    if (const absl::Status status = Admit(request->batch, schema);
        !status.ok()) {
      request->result = status;
      continue;
    }
    accepted.push_back(request);
    if (!key.empty()) keys.insert(key);
  }

  if (!accepted.empty()) {
    // Before anything has changed, so that running out of memory fails only
    // this group.
    Encoder frame;
    if (home_) {
      for (const Request* request : accepted) {
        EncodeBatch(request->batch, frame);
      }
    }
    absl::Status status = Log(frame.bytes());
    if (status.ok()) status = Apply(accepted);
    if (!status.ok()) {
      failure_ = status;
      failures.Add();
      if (options_.on_writes_stopped) options_.on_writes_stopped(status);
      options_.warn(CheckWritable().message());
      for (Request* request : accepted) request->result = CheckWritable();
    }
  }
  for (Request* request : group) {
    if (request->result) continue;
    const std::optional<WriteResult> earlier =
        state_.receipts.Find(request->batch.key);
    request->result =
        earlier ? absl::StatusOr<WriteResult>(*earlier) : CheckWritable();
  }
}

absl::Status Writer::Log(std::span<const std::byte> frame) try {
  if (!home_) return absl::OkStatus();
  if (!log_) {
    const Path path = LogPath(home_->directory, home_->next_log++);
    AG_ASSIGN_OR_RETURN(LogWriter log,
                        LogWriter::Create(*options_.files, path,
                                          state_.draft.state().epoch() + 1));
    log_ = std::make_unique<LogWriter>(std::move(log));
  }
  state_.log_bytes += frame.size();
  if (IsCheckpointDue()) due_.notify_one();
  const Latency::Timer timer(syncing);
  AG_RETURN_IF_ERROR(log_->Commit(frame));
  syncs.Add();
  logged_bytes.Add(frame.size());
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::Apply(const std::vector<Request*>& accepted) try {
  std::vector<WriteResult> results(accepted.size());
  for (size_t i = 0; i < accepted.size(); ++i) {
    AG_ASSIGN_OR_RETURN(results[i], state_.draft.Apply(accepted[i]->batch));
  }
  state_.draft.Publish(clock_);
  writes.Add(accepted.size());
  for (size_t i = 0; i < accepted.size(); ++i) {
    state_.receipts.Add(accepted[i]->batch.key, results[i]);
    if (since_checkpoint_) since_checkpoint_->push_back(accepted[i]->batch);
    accepted[i]->result = std::move(results[i]);
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::Checkpoint() {
  const std::scoped_lock lock(checkpoint_mutex_);
  const Latency::Timer timer(checkpointing);
  absl::Status status = Rebase();
  (status.ok() ? checkpoints : failed_checkpoints).Add();
  if (options_.on_checkpoint) options_.on_checkpoint(status);
  return status;
}

absl::Status Writer::Rebase() try {
  std::unique_lock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckWritable());
  // So after a failure, the next try waits as long again.
  state_.log_bytes = 0;
  auto snapshot = std::make_unique<PinnedSnapshot>(clock_.Pin());
  StoredGraph stored = {.epoch = (*snapshot)->epoch(),
                        .receipts = state_.receipts.ToStored(),
                        .cursors = (*snapshot)->cursors()};
  const uint64_t first_log = home_ ? home_->next_log : 0;
  const Indexes indexes = state_.draft.indexes();
  log_.reset();

  std::vector<WriteBatch>& since = since_checkpoint_.emplace();
  const absl::Cleanup stop_keeping = [&] {
    if (!lock.owns_lock()) lock.lock();
    since_checkpoint_.reset();
  };
  lock.unlock();

  AG_ASSIGN_OR_RETURN(
      Draft draft, NewBase(**snapshot, std::move(stored), first_log, indexes));
  snapshot.reset();
  const uint64_t base_bytes = draft.state().bytes();
  // Catch up while writes go on, and then, with them held, on the few since.
  constexpr int kRounds = 4;
  for (int round = 1; round <= kRounds; ++round) {
    lock.lock();
    const std::vector<WriteBatch> batches = std::exchange(since, {});
    if (round < kRounds) lock.unlock();
    for (const WriteBatch& batch : batches) {
      AG_RETURN_IF_ERROR(draft.Apply(batch).status());
      draft.Reclaim();
    }
  }
  // A failure may have kept a batch out of `since`.
  AG_RETURN_IF_ERROR(CheckWritable());
  draft.Inherit(state_.draft);
  state_.draft = std::move(draft);
  state_.draft.Publish(clock_);
  base_bytes_ = base_bytes;
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::StatusOr<Draft> Writer::NewBase(const Snapshot& snapshot,
                                      StoredGraph stored, uint64_t first_log,
                                      Indexes indexes) const {
  std::optional<MemoryBudget> budget;
  if (home_) budget.emplace(MemoryToFlatten(snapshot), home_->directory);
  AG_ASSIGN_OR_RETURN(stored.graph, Flatten(snapshot));
  if (!home_) return Draft::Over(stored, indexes);
  AG_RETURN_IF_ERROR(stored.graph.RunDeferredChecks());
  AG_RETURN_IF_ERROR(ReplaceGeneration(*options_.files, home_->directory,
                                       stored, indexes, first_log));
  stored = {};
  budget.reset();
  AG_ASSIGN_OR_RETURN(
      const DirectoryContents mapped,
      ReadDataDirectory(home_->directory,
                        {options_.read.storage, Validation::kHeaderOnly,
                         options_.read.disk}));
  return Draft::Over(mapped.stored, indexes);
}

bool Writer::IsCheckpointDue() const {
  return failure_.ok() && state_.log_bytes > std::max(options_.checkpoint_bytes,
                                                      base_bytes_ / 8);
}

void Writer::CheckpointWhenDue(const std::stop_token& stop) {
  const auto is_due = [&] { return IsCheckpointDue(); };
  while (true) {
    std::unique_lock lock(commit_mutex_);
    if (!due_.wait(lock, stop, is_due) || stop.stop_requested()) return;
    lock.unlock();
    try {
      if (const absl::Status status = Checkpoint(); !status.ok()) {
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
