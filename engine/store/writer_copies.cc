// The part of Writer that keeps copies of a graph the same.

#include <algorithm>
#include <chrono>
#include <new>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "engine/base/sleep.h"
#include "engine/base/status.h"
#include "engine/store/batch_coding.h"
#include "engine/store/incoming_copy.h"
#include "engine/store/recovery.h"
#include "engine/store/writer.h"

namespace aethergraph {
namespace {

uint64_t CursorOf(const Snapshot& snapshot, const char* name) {
  const auto found = snapshot.cursors().find(name);
  return found == snapshot.cursors().end() ? 0 : found->second;
}

}  // namespace

absl::Status Writer::KeepLog(uint64_t identity) {
  MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(log_->Keep());
  if (identity == 0 || state_.Logged().identity != 0) return absl::OkStatus();
  lock.unlock();
  const MutexLock no_checkpoint(checkpoint_mutex_);
  lock.lock();
  // A first write may have come meanwhile.
  if (state_.lineage.identity != 0) return absl::OkStatus();
  return SetCursors(state_.lineage.Found(identity));
}

absl::Status Writer::Share() {
  const MutexLock lock(commit_mutex_);
  AG_ASSIGN_OR_RETURN(Marks marks, CurrentMarks());
  options_.followers->Begin(state_.Logged(), state_.lineage.epoch,
                            std::move(marks));
  sharing_ = true;
  return absl::OkStatus();
}

absl::Status Writer::CommitDoubtful() {
  const MutexLock lock(commit_mutex_);
  if (state_.in_doubt.empty()) return absl::OkStatus();
  AG_RETURN_IF_ERROR(options_.followers->AwaitCopies());
  return SettleLocked(/*committed=*/true);
}

std::pair<Lineage, Lineage> Writer::Lineages() {
  const MutexLock lock(commit_mutex_);
  return {state_.lineage, state_.Logged()};
}

absl::Status Writer::ApplyFrames(
    uint64_t first_epoch, std::span<const Buffer> frames,
    absl::FunctionRef<absl::Status()> await_commit) try {
  std::vector<std::vector<WriteBatch>> decoded;
  for (const Buffer& frame : frames) {
    AG_ASSIGN_OR_RETURN(decoded.emplace_back(), DecodeFrame(frame));
  }
  MutexLock lock(commit_mutex_);
  while (IsOutOfRoom()) checkpoint_ended_.wait(lock);
  AG_RETURN_IF_ERROR(CheckWritable());
  const Snapshot& newest = state_.draft.state();
  if (first_epoch > newest.epoch() + 1) {
    return absl::FailedPreconditionError(
        absl::StrCat("the frame starts at epoch ", first_epoch,
                     ", but the graph is at epoch ", newest.epoch()));
  }
  Schema schema = newest.schema();
  std::vector<const WriteBatch*> batches;
  std::vector<size_t> ends;  // Where each frame's batches end.
  for (uint64_t epoch = first_epoch; const auto& frame : decoded) {
    for (const WriteBatch& batch : frame) {
      if (epoch++ <= newest.epoch()) continue;
      AG_RETURN_IF_ERROR(Admit(batch, schema));
      batches.push_back(&batch);
    }
    if (!batches.empty()) ends.push_back(batches.size());
  }
  if (batches.empty()) return absl::OkStatus();
  in_run_ = false;
  AG_RETURN_IF_ERROR(Log(EncodedFrame(batches).pieces(), batches));
  try {
    AG_RETURN_IF_ERROR(DoubtUnless(await_commit(), batches));
  } catch (const std::bad_alloc&) {
    return Stop(OutOfMemory());
  }
  // This publishes the epochs that the other store did, so that a client can
  // pin the same one on both.
  for (size_t begin = 0; const size_t end : ends) {
    AG_RETURN_IF_ERROR(
        ApplyAndPublish(Batches(batches).subspan(begin, end - begin)).status());
    begin = end;
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::Status Writer::DoubtUnless(const absl::Status& outcome, Batches batches) {
  if (outcome.ok()) return outcome;
  for (const WriteBatch* batch : batches) state_.in_doubt.push_back(*batch);
  return outcome;
}

absl::Status Writer::Settle(bool committed) {
  const MutexLock lock(commit_mutex_);
  return SettleLocked(committed);
}

absl::Status Writer::SettleLocked(bool committed) {
  AG_RETURN_IF_ERROR(CheckNotFailed());
  if (state_.in_doubt.empty()) return absl::OkStatus();
  const std::vector<const WriteBatch*> batches = PointersTo(state_.in_doubt);
  const std::vector<WriteBatch> owner = std::exchange(state_.in_doubt, {});
  if (committed) return ApplyAndPublish(batches).status();
  const absl::Status status = log_->RevokeLast();
  checkpoint_due_.notify_one();
  return status.ok() ? status : Stop(status);
}

absl::Status Writer::SetCursors(const std::vector<CursorMove>& cursors) {
  AG_RETURN_IF_ERROR(CheckNotFailed());
  AG_RETURN_IF_ERROR(
      UpdateManifest(*options_.files, directory_, [&](Manifest& manifest) {
        for (const auto& [name, position] : cursors) {
          manifest.cursors[name] = position.value_or(0);
        }
        return absl::OkStatus();
      }));
  for (const CursorMove& cursor : cursors) {
    state_.lineage.Move(cursor);
    state_.draft.MoveCursor(cursor);
  }
  state_.draft.Publish(clock_);
  return absl::OkStatus();
}

absl::StatusOr<Marks> Writer::CurrentMarks() const {
  AG_ASSIGN_OR_RETURN(TagEpochs tags, tags_.List());
  return Marks{std::move(tags), CursorOf(*clock_.Pin(), kPurgeAskedCursor)};
}

absl::Status Writer::ShareMarks() {
  if (!sharing_) return absl::OkStatus();
  AG_RETURN_IF_ERROR(CheckLeading());
  AG_ASSIGN_OR_RETURN(Marks marks, CurrentMarks());
  options_.followers->Offer(std::move(marks));
  return options_.followers->AwaitCopies();
}

absl::StatusOr<bool> Writer::CopyMarks(const Marks& marks) {
  const uint64_t epoch = clock_.Pin()->epoch();
  AG_ASSIGN_OR_RETURN(const Marks own, CurrentMarks());
  std::vector<std::string> to_drop;
  std::vector<std::string> to_add;
  for (const auto& tag : own.tags) {
    if (!std::ranges::contains(marks.tags, tag)) to_drop.push_back(tag.first);
  }
  for (const auto& tag : marks.tags) {
    if (tag.second > epoch || std::ranges::contains(own.tags, tag)) continue;
    if (tag.second < epoch) return false;
    to_add.push_back(tag.first);
  }
  const bool purge =
      own.purged_below < marks.purged_below && marks.purged_below <= epoch + 1;
  if (to_drop.empty() && to_add.empty() && !purge) return true;

  const MutexLock no_checkpoint(checkpoint_mutex_);
  const MutexLock lock(commit_mutex_);
  for (const std::string& name : to_drop) AG_RETURN_IF_ERROR(tags_.Drop(name));
  for (const std::string& name : to_add) {
    if (!state_.in_doubt.empty()) return false;
    AG_RETURN_IF_ERROR(tags_.Add(name, clock_.Pin(), log_->EndFile()));
  }
  if (!purge) return true;
  AG_RETURN_IF_ERROR(SetCursors({{kPurgeAskedCursor, marks.purged_below}}));
  purge_due_ = OwesPurge();
  checkpoint_due_.notify_one();
  return true;
}

bool Writer::OwesPurge() const {
  const PinnedSnapshot snapshot = clock_.Pin();
  return CursorOf(*snapshot, kPurgeDoneCursor) <
         CursorOf(*snapshot, kPurgeAskedCursor);
}

absl::Status Writer::RepeatPurge(const std::stop_token& stop) {
  MutexLock no_checkpoint(checkpoint_mutex_);
  absl::Status status =
      OwesPurge() ? PurgeFiles(/*repeated=*/true) : absl::OkStatus();
  no_checkpoint.unlock();
  if (status.ok()) return status;
  SleepUnlessStopped(std::chrono::seconds(5), stop);
  const MutexLock lock(commit_mutex_);
  purge_due_ = true;
  return At("repeating the primary's purge failed, and will be tried again",
            status);
}

absl::Status Writer::ReplaceWithCopy(
    absl::FunctionRef<absl::Status(FileSink)> read, bool disposable) try {
  FileSystem& files = *options_.files;
  AG_ASSIGN_OR_RETURN(const Path download, PrepareDownload(files, directory_));
  const absl::Cleanup remove = [&] { files.Remove(download).IgnoreError(); };
  AG_RETURN_IF_ERROR(WriteBackup(download, read, files));
  // The files stay mapped when they are given their names in the directory.
  AG_ASSIGN_OR_RETURN(const DirectoryContents contents,
                      ReadDataDirectory(download, options_.read));
  AG_RETURN_IF_ERROR(CheckHolds(download, contents.shard, options_.read.shard));
  const auto [applied, logged] = Lineages();
  AG_ASSIGN_OR_RETURN(
      Recovered copy,
      Recover(contents, options_.indexes, options_.residents, applied.epoch));
  if (!disposable && !copy.Logged().Contains(logged)) {
    return absl::AbortedError("the copy lacks writes that this graph has");
  }

  const MutexLock no_checkpoint(checkpoint_mutex_);
  const MutexLock lock(commit_mutex_);
  AG_RETURN_IF_ERROR(CheckNotFailed());
  absl::Status status = InstallDownload(files, directory_);
  if (status.ok()) status = log_->Restart(copy.tail);
  if (!status.ok()) return Stop(status);
  state_.draft.Retire();
  state_.receipts->Swap(*copy.receipts);
  state_.draft = std::move(copy.draft);
  state_.lineage = std::move(copy.lineage);
  state_.in_doubt = std::move(copy.in_doubt);
  state_.draft.Publish(clock_);
  if (options_.followers != nullptr) options_.followers->Published(clock_);
  base_files_ = contents.stored.files;
  base_bytes_ = contents.stored.graph.bytes();
  memory_at_checkpoint_ = 0;
  in_run_ = false;
  purge_due_ = OwesPurge();
  checkpoint_due_.notify_one();
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

}  // namespace aethergraph
