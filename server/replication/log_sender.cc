#include "server/replication/log_sender.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/store/kept_logs.h"
#include "engine/store/shard_backup.h"
#include "engine/store/shard_log.h"

namespace aethergraph {
namespace {

// An idle stream has a message this often, so both ends know that it works.
constexpr std::chrono::milliseconds kHeartbeat{200};

absl::Status Gone() { return absl::CancelledError("the follower went away"); }

class Sender {
 public:
  Sender(Feed& feed, const Feed::Subscriber& subscriber, const Store& store,
         const Path& directory, Shard shard, FollowStream& stream)
      : feed_(feed),
        subscriber_(subscriber),
        store_(store),
        directory_(directory),
        logs_(directory),
        shard_(shard),
        stream_(stream) {}

  absl::Status Run() {
    for (v1::FollowRequest answer; stream_.Read(&answer);) {
      sent_.epoch = answer.synced_epoch();
      // The first answer only says where to start. If it counted, writes would
      // wait for a member that fails and reconnects again and again.
      if (sent_.marks > 0) feed_.Acknowledge(subscriber_, sent_);
      do {
        AG_RETURN_IF_ERROR(FillMessage());
        if (!stream_.Write(message_)) return Gone();
        if (message_.too_far_behind()) return absl::OkStatus();
      } while (message_.more());
    }
    return Gone();
  }

 private:
  absl::Status FillMessage() {
    AG_ASSIGN_OR_RETURN(
        const Feed::News news,
        feed_.Await(subscriber_, sent_, committed_, kHeartbeat));
    // After Clear, each piece would keep room for the largest that it has held.
    message_ = {};
    message_.set_committed_epoch(committed_ = news.committed_epoch);
    if (sent_.marks != news.available.marks) {
      sent_.marks = news.available.marks;
      v1::Marks& marks = *message_.mutable_marks();
      marks.mutable_tags()->insert(news.marks->tags.begin(),
                                   news.marks->tags.end());
      marks.set_purged_below(news.marks->purged_below);
    }
    if (unsent_.empty()) unsent_.assign_range(news.frames);
    if (unsent_.empty() && sent_.epoch < news.available.epoch) {
      AG_ASSIGN_OR_RETURN(const auto frames, logs_.ReadFrom(sent_.epoch + 1));
      // The last frame of the file may not have been committed or even offered.
      for (const LoggedFrame& frame : frames) {
        if (frame.last_epoch <= news.available.epoch) unsent_.push_back(frame);
      }
      message_.set_too_far_behind(unsent_.empty());
    }
    AG_RETURN_IF_ERROR(AddFrames());
    message_.set_more(sent_.epoch < news.available.epoch);
    return absl::OkStatus();
  }

  absl::Status KeepRowsOfShard(LoggedFrame& frame) const {
    // A frame is offered before it is applied, and may add node types.
    constexpr std::chrono::seconds kToApply{10};
    if (!feed_.recent().Await(store_, frame.last_epoch, kToApply)) {
      return absl::UnavailableError("the primary is still applying a write");
    }
    Schema schema = store_.schema();
    schema.shard = shard_;
    const MemoryBudget budget(kMemoryToFilter, directory_);
    AG_ASSIGN_OR_RETURN(frame.bytes, FrameForShard(frame.bytes, schema));
    return absl::OkStatus();
  }

  // A large frame may take longer than the shard waits for a message.
  absl::Status KeepRowsWithHeartbeats(LoggedFrame& frame) {
    if (frame.bytes.size() <= v1::LIMIT_CHUNK_BYTES) {
      return KeepRowsOfShard(frame);
    }
    v1::FollowResponse heartbeat;
    heartbeat.set_committed_epoch(committed_);
    heartbeat.set_more(true);
    std::future<absl::Status> kept =
        std::async([&] { return KeepRowsOfShard(frame); });
    while (kept.wait_for(kHeartbeat) == std::future_status::timeout) {
      if (!stream_.Write(heartbeat)) return Gone();
    }
    return kept.get();
  }

  absl::Status AddFrames() {
    for (size_t room = v1::LIMIT_CHUNK_BYTES; room > 0 && !unsent_.empty();) {
      LoggedFrame& frame = unsent_.front();
      if (offset_ == 0 && !shard_.whole()) {
        AG_RETURN_IF_ERROR(KeepRowsWithHeartbeats(frame));
      }
      const std::string_view data =
          AsText(frame.bytes.bytes()).substr(offset_, room);
      v1::FramePiece& piece = *message_.add_frames();
      piece.set_first_epoch(frame.first_epoch);
      piece.set_last_epoch(frame.last_epoch);
      piece.set_size(frame.bytes.size());
      piece.set_data(data);
      room -= data.size();
      if (room == 0) ReleasePages(frame.bytes.Slice(offset_, data.size()));
      offset_ += data.size();
      if (offset_ < frame.bytes.size()) continue;
      sent_.epoch = frame.last_epoch;
      offset_ = 0;
      unsent_.pop_front();
    }
    return absl::OkStatus();
  }

  Feed& feed_;
  const Feed::Subscriber& subscriber_;
  const Store& store_;
  const Path& directory_;
  const KeptLogs logs_;
  const Shard shard_;
  FollowStream& stream_;
  v1::FollowResponse message_;
  Progress sent_;
  uint64_t committed_ = 0;  // As the follower was last told.
  std::deque<LoggedFrame> unsent_;
  size_t offset_ = 0;  // How much of the first unsent frame has been sent.
};

}  // namespace

absl::Status SendLog(Feed& feed, const Feed::Subscription& subscription,
                     const Store& store, const Path& directory, Shard shard,
                     FollowStream& stream) {
  v1::FollowResponse greeting;
  greeting.set_term(subscription.term);
  const auto& [identity, epoch, runs] = subscription.lineage;
  greeting.mutable_lineage()->set_identity(identity);
  greeting.mutable_lineage()->set_epoch(epoch);
  greeting.mutable_lineage()->mutable_runs()->insert(runs.begin(), runs.end());
  if (!stream.Write(greeting)) return Gone();
  return Sender(feed, *subscription.subscriber, store, directory, shard, stream)
      .Run();
}

}  // namespace aethergraph
