#include "engine/store/recovery.h"

#include <string>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/log_file.h"
#include "engine/os/page_trail.h"
#include "engine/store/batch_coding.h"
#include "engine/store/shard_log.h"

namespace aethergraph {
namespace {

// The frame has the rows of `logged`. `committed` is the last epoch that is
// sure to be committed.
absl::Status Replay(const Buffer& frame, Shard logged, uint64_t committed,
                    Recovered& state) {
  AG_ASSIGN_OR_RETURN(std::vector<WriteBatch> batches, DecodeFrame(frame));
  if (state.draft.state().schema().shard != logged) {
    Schema schema = state.draft.state().schema();
    AG_RETURN_IF_ERROR(KeepOwnRows(batches, schema).status());
  }
  if (state.lineage.epoch >= committed) {
    state.in_doubt = batches;
    if (state.Logged().InCluster()) return absl::OkStatus();
    state.in_doubt.clear();
  }
  for (const WriteBatch& batch : batches) {
    AG_RETURN_IF_ERROR(state.Apply(batch).status());
    state.draft.Reclaim();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Recovered> Recover(const DirectoryContents& contents,
                                  std::optional<Indexes> indexes,
                                  const Residents& residents,
                                  std::optional<uint64_t> committed) {
  AG_ASSIGN_OR_RETURN(Draft draft,
                      Draft::Over(contents.stored, indexes, residents));
  Recovered state = {
      {std::move(draft), std::make_shared<Receipts>(contents.stored.receipts),
       Lineage::Of(contents.stored.cursors, contents.stored.epoch)},
      {.next_file = contents.next_log}};
  std::string reached = "the checkpoint";
  for (const auto& [path, bytes] : contents.logs) {
    AG_ASSIGN_OR_RETURN(const LogContents log,
                        At(path.native(), ReadLog(bytes)));
    // A gap in the epochs means that a log is missing, or that what looked like
    // the torn tail of the previous log was damage.
    if (const uint64_t epoch = state.draft.state().epoch();
        log.first_epoch != epoch + 1) {
      return Corrupt(path.native(), " starts at epoch ", log.first_epoch,
                     ", but ", reached, " ends at epoch ", epoch,
                     ": a log is damaged or missing");
    }
    const bool carried =
        contents.has_carried_changes && path == contents.logs[0].path;
    PageTrail trail(bytes);
    for (const auto& [offset, payload] : log.frames) {
      trail.MoveTo(offset);
      // A later frame, log or checkpoint is begun only after a commit.
      const bool last = !carried && path == contents.logs.back().path &&
                        offset == log.frames.back().offset;
      AG_RETURN_IF_ERROR(
          At(absl::StrCat(path.native(), ", the frame at offset ", offset),
             Replay(payload, contents.shard,
                    last && committed ? *committed : UINT64_MAX, state)));
    }
    if (carried) state.draft.NoteCarried();
    reached = absl::StrCat(path.native(), ", at offset ", log.end, ",");
    // Each file costs recovery something, so that many small ones make a
    // checkpoint due too.
    constexpr uint64_t kCostOfAFile = uint64_t{64} << 10;
    state.tail.bytes += log.end + kCostOfAFile;
    state.tail.last_file = path.filename();
    state.tail.last_frame =
        log.frames.empty() ? log.end : log.frames.back().offset;
    state.last_frame_end = log.end;
  }
  return state;
}

absl::StatusOr<std::shared_ptr<const Receipts>> PublishStored(
    DirectoryContents contents, std::optional<Indexes> indexes,
    const Residents& residents, EpochClock<Snapshot>& clock) {
  std::shared_ptr<const Receipts> receipts;
  if (StoredGraph& stored = contents.stored;
      contents.logs.empty() && !residents) {
    receipts = std::make_shared<Receipts>(stored.receipts);
    clock.Publish(stored.epoch, std::make_unique<const Snapshot>(
                                    std::move(stored.graph), stored.epoch,
                                    std::move(stored.cursors)));
  } else {
    AG_ASSIGN_OR_RETURN(Recovered state, Recover(contents, indexes, residents));
    receipts = state.receipts;
    state.draft.Publish(clock);
  }
  const uint64_t epoch = clock.Pin()->epoch();
  const uint64_t expected = contents.last_epoch.value_or(epoch);
  if (epoch == expected) return receipts;
  return Corrupt("the logs end at epoch ", epoch, " instead of ", expected,
                 ": a log is damaged or missing");
}

}  // namespace aethergraph
