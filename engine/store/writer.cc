// The part of Writer that commits batches. The others are in
// writer_checkpoints.cc and writer_copies.cc.

#include "engine/store/writer.h"

#include <algorithm>
#include <deque>
#include <new>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"
#include "engine/store/batch_coding.h"

namespace aethergraph {
namespace {

Counter writes("store_writes_total", "Batches committed");
Counter failures("store_failures_total", "Failures that stopped writes");
Counter waits("store_write_waits_total",
              "Writes that waited for a checkpoint to free memory");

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
  purge_due_ = OwesPurge();
  if (log_ != nullptr && options_.auto_checkpoint) {
    checkpointer_ = std::jthread(
        [this](const std::stop_token& stop) { CheckpointWhenDue(stop); });
  }
}

absl::StatusOr<WriteResult> Writer::Write(const WriteBatch& batch) {
  return Submit(
      batch.key,
      [&](Admission& admission) -> absl::StatusOr<std::optional<WriteBatch>> {
        AG_RETURN_IF_ERROR(admission.AddBatch(batch));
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

absl::Status Writer::CheckNotFailed() const {
  return At("writes have stopped until the graph is reopened", failure_);
}

absl::Status Writer::CheckWritable() const {
  if (!failure_.ok() || state_.in_doubt.empty()) return CheckNotFailed();
  return absl::UnavailableError(
      "this daemon is waiting to learn whether its last write was committed");
}

absl::Status Writer::CheckLeading() const {
  if (failure_.ok() && options_.followers != nullptr) {
    AG_RETURN_IF_ERROR(options_.followers->CheckLeading());
  }
  AG_RETURN_IF_ERROR(options_.read.shard.CheckWhole("take writes"));
  return CheckWritable();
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
  absl::Status refusal = CheckLeading();
  for (Request* request : group) {
    const std::string& key = request->key;
    if (!refusal.ok() || earlier_result(request) || keys.contains(key)) {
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
    if (log_ != nullptr && !in_run_) {
      admitted.front().cursors.append_range(state_.lineage.StartRun(
          options_.followers != nullptr && options_.followers->InCluster()));
    }
    // The frame is encoded before anything changes, so that running out of
    // memory here fails only this group.
    const EncodedFrame frame(log_ != nullptr ? Batches(batches) : Batches());
    auto results = Commit(frame.pieces(), batches);
    in_run_ = results.ok();
    refusal = results.status();
    for (size_t i = 0; results.ok() && i < accepted.size(); ++i) {
      accepted[i]->result = std::move((*results)[i]);
    }
  }
  // What remains are retries, and requests that met a failure.
  for (Request* request : group) {
    if (request->result) continue;
    const std::optional<WriteResult> earlier = earlier_result(request);
    request->result = earlier ? absl::StatusOr<WriteResult>(*earlier) : refusal;
  }
}

absl::StatusOr<std::vector<WriteResult>> Writer::Commit(Pieces frame,
                                                        Batches batches) try {
  Followers* const followers = sharing_ ? options_.followers.get() : nullptr;
  // The followers sync the frame while this store does.
  if (followers != nullptr) followers->Offer(batches, frame);
  AG_RETURN_IF_ERROR(Log(frame, batches));
  if (followers != nullptr) {
    AG_RETURN_IF_ERROR(DoubtUnless(followers->AwaitCopies(), batches));
  }
  return ApplyAndPublish(batches);
} catch (const std::bad_alloc&) {
  return Stop(OutOfMemory());
}

absl::Status Writer::Log(Pieces frame, Batches batches) {
  if (log_ != nullptr) {
    const absl::Status status = log_->Append(state_.draft.state().epoch() + 1,
                                             LogVersionFor(batches), frame);
    if (!status.ok()) return Stop(status);
  }
  kept_bytes_ += SizeOf(frame);
  return absl::OkStatus();
}

absl::Status Writer::Stop(const absl::Status& cause) {
  if (!failure_.ok()) return CheckNotFailed();
  failure_ = cause;
  failures.Add();
  if (options_.on_writes_stopped) options_.on_writes_stopped(cause);
  options_.warn(CheckNotFailed().message());
  return CheckNotFailed();
}

absl::StatusOr<std::vector<WriteResult>> Writer::ApplyAndPublish(
    Batches batches) try {
  std::vector<WriteResult> results(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    absl::StatusOr<WriteResult> result = state_.Apply(*batches[i]);
    if (!result.ok()) return Stop(result.status());
    results[i] = *std::move(result);
    if (!since_checkpoint_) continue;
    since_checkpoint_->push_back(*batches[i]);
    // An operation's arrays are blocks of the heap, which add about as much.
    kept_bytes_ += batches[i]->operations.size() * 2 * sizeof(Operation);
  }
  state_.draft.Publish(clock_);
  writes.Add(batches.size());
  if (options_.followers != nullptr) options_.followers->Published(clock_);
  if (IsCheckpointDue()) checkpoint_due_.notify_one();
  return results;
} catch (const std::bad_alloc&) {
  return Stop(OutOfMemory());
}

}  // namespace aethergraph
