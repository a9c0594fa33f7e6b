#include "server/replication/log_sender.h"

#include <algorithm>
#include <chrono>
#include <deque>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// An idle stream has a message this often, so both ends know that it works.
constexpr std::chrono::milliseconds kHeartbeat{200};

absl::Status Gone() { return absl::CancelledError("the follower went away"); }

class Sender {
 public:
  Sender(Feed& feed, const Feed::Subscriber& subscriber, const KeptLogs& logs,
         FollowStream& stream)
      : feed_(feed), subscriber_(subscriber), logs_(logs), stream_(stream) {}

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
    message_.Clear();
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
    AddFrames();
    message_.set_more(sent_.epoch < news.available.epoch);
    return absl::OkStatus();
  }

  void AddFrames() {
    for (size_t room = v1::LIMIT_CHUNK_BYTES; room > 0 && !unsent_.empty();) {
      const LoggedFrame& frame = unsent_.front();
      const std::string_view data =
          AsText(frame.bytes.bytes()).substr(offset_, room);
      v1::FramePiece& piece = *message_.add_frames();
      piece.set_first_epoch(frame.first_epoch);
      piece.set_last_epoch(frame.last_epoch);
      piece.set_size(frame.bytes.size());
      piece.set_data(data);
      room -= data.size();
      offset_ += data.size();
      if (offset_ < frame.bytes.size()) continue;
      sent_.epoch = frame.last_epoch;
      offset_ = 0;
      unsent_.pop_front();
    }
  }

  Feed& feed_;
  const Feed::Subscriber& subscriber_;
  const KeptLogs& logs_;
  FollowStream& stream_;
  v1::FollowResponse message_;
  Progress sent_;
  uint64_t committed_ = 0;  // As the follower was last told.
  std::deque<LoggedFrame> unsent_;
  size_t offset_ = 0;  // How much of the first unsent frame has been sent.
};

}  // namespace

absl::Status SendLog(Feed& feed, const Feed::Subscription& subscription,
                     const KeptLogs& logs, FollowStream& stream) {
  v1::FollowResponse greeting;
  greeting.set_term(subscription.term);
  const auto& [identity, epoch, runs] = subscription.lineage;
  greeting.mutable_lineage()->set_identity(identity);
  greeting.mutable_lineage()->set_epoch(epoch);
  greeting.mutable_lineage()->mutable_runs()->insert(runs.begin(), runs.end());
  if (!stream.Write(greeting)) return Gone();
  return Sender(feed, *subscription.subscriber, logs, stream).Run();
}

}  // namespace aethergraph
