// The half of Writer that commits batches. The other half is in
// writer_checkpoints.cc.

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

}  // namespace aethergraph
