#include "server/replication/log_receiver.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "client/transport/deadline.h"
#include "client/transport/transfers.h"
#include "engine/base/counters.h"
#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/store/kept_logs.h"
#include "proto/replication.grpc.pb.h"
#include "proto/wire.h"
#include "spdlog/spdlog.h"

namespace aethergraph {
namespace {

Counter copies("replication_copies_total",
               "Times that a follower has copied its primary's files");

// The primary sends several messages a second, unless it is reading a long log.
constexpr absl::Duration kSilence = absl::Seconds(20);
// A follower that is catching up syncs once for about this many bytes.
constexpr size_t kBytesPerSync = size_t{8} << 20;
// A pool keeps the pages of the largest backlog that it has held, so a follower
// that is up to date replaces its pool this often.
constexpr auto kPoolLifetime = std::chrono::seconds(1);

// These two errors have payloads, since any code could also come from a file.
constexpr char kPartedPayload[] = "aethergraph/parted";
constexpr char kNeedsCopyPayload[] = "aethergraph/needs-copy";

absl::Status Marked(const char* payload, std::string_view message) {
  absl::Status status = absl::FailedPreconditionError(message);
  status.SetPayload(payload, {});
  return status;
}

absl::Status Parted(const Lineage& own, const Lineage& primary,
                    const std::string& address) {
  return Marked(
      kPartedPayload,
      absl::StrCat(
          own.identity == primary.identity
              ? absl::StrCat("this graph's history has parted from that of ",
                             address, ", which lacks its epoch ", own.epoch,
                             " or has another")
              : absl::StrCat("this graph is not a copy of the one at ",
                             address),
          ". It is left as it is: move the directory away to follow from an "
          "empty one. To keep it, promote it, or delete its file "
          "replication/role and serve it by itself"));
}

absl::Status NeedsCopy(std::string_view why) {
  return Marked(kNeedsCopyPayload, why);
}

// Makes the request ask for only the rows that the store holds.
template <class Request>
Request RequestOf(const Store& store) {
  Request request;
  if (const Shard shard = store.Pin()->schema().shard; !shard.whole()) {
    *request.mutable_shard() = wire::Encode(shard);
  }
  return request;
}

class Receiver {
 public:
  Receiver(Store& store, Writer& writer, const Channel& primary,
           FollowListener& listener, Cancelled cancelled)
      : store_(store),
        writer_(writer),
        primary_(primary),
        listener_(listener),
        silence_(kSilence, cancelled),
        call_(absl::InfiniteDuration(), primary.token(), silence_),
        stub_(primary.shared()),
        stream_(stub_.AsyncFollow(call_.context(), call_.queue(), &call_)) {}

  // Returns why it stopped.
  absl::Status Run(uint64_t member, Membership membership) {
    absl::Status status = call_.Await() ? Greet(member, membership) : Closed();
    while (status.ok()) status = Step();
    if (status == Closed()) {
      // If the stream ended without an error, this one stands.
      absl::Status outcome = silence_.Explain(
          primary_.Located(call_.Finish(*stream_)), primary_.address());
      return outcome.ok() ? status : outcome;
    }
    call_.context()->TryCancel();
    call_.Finish(*stream_).IgnoreError();
    return status;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static absl::Status Closed() {
    return absl::UnavailableError("the primary closed the stream");
  }

  absl::Status Send(const v1::FollowRequest& request) {
    silence_.Restart();
    stream_->Write(request, &call_);
    return call_.Await() ? absl::OkStatus() : Closed();
  }

  absl::Status Read() {
    silence_.Restart();
    // Otherwise each piece would keep room for the largest that it has held.
    message_ = {};
    stream_->Read(&message_, &call_);
    return call_.Await() ? absl::OkStatus() : Closed();
  }

  absl::Status Greet(uint64_t member, Membership membership) {
    auto greeting = RequestOf<v1::FollowRequest>(store_);
    greeting.set_member(member);
    greeting.set_term(membership.term);
    AG_RETURN_IF_ERROR(Send(greeting));
    AG_RETURN_IF_ERROR(Read());
    const v1::Lineage& told = message_.lineage();
    const Lineage theirs = {told.identity(),
                            told.epoch(),
                            {told.runs().begin(), told.runs().end()}};
    const auto [applied, logged] = writer_.Lineages();
    const Lineage& own = membership.may_take_back ? applied : logged;
    const bool matches = theirs.Contains(own);
    if (!matches && (own.epoch > 0 || !IsBlank(*store_.Pin()))) {
      return Parted(own, theirs, primary_.address());
    }
    listener_.OnMatched(message_.term());
    if (!matches) return NeedsCopy("the directory is empty");
    AG_RETURN_IF_ERROR(writer_.KeepLog(theirs.identity));
    synced_ = logged.epoch;
    if (!theirs.Contains(logged)) {
      spdlog::warn("taking back epochs {} to {}, which were never committed",
                   applied.epoch + 1, logged.epoch);
      AG_RETURN_IF_ERROR(writer_.Settle(/*committed=*/false));
      synced_ = applied.epoch;
    }
    return Acknowledge();
  }

  absl::Status Acknowledge() {
    v1::FollowRequest answer;
    answer.set_synced_epoch(synced_);
    return Send(answer);
  }

  // Frames of the usual sizes reuse their pages, since touching fresh ones
  // takes longer than filling them.
  absl::StatusOr<Buffer> AllocateFrame(size_t size) {
    if (size > kBytesPerSync) return store_.AllocateRows(size);
    if (pool_ == nullptr) {
      AG_ASSIGN_OR_RETURN(pool_, BlockPool::Create(2 * kBytesPerSync));
      pool_made_at_ = received_at_;
    }
    return pool_->Allocate(size);
  }

  // Reads a message, and notes what it says.
  absl::Status Receive() {
    AG_RETURN_IF_ERROR(Read());
    received_at_ = Clock::now();
    if (message_.too_far_behind()) {
      return NeedsCopy("the primary no longer has the log that comes next");
    }
    listener_.OnCommitted(message_.committed_epoch());
    if (message_.has_marks()) {
      const auto& tags = message_.marks().tags();
      marks_ = {{tags.begin(), tags.end()}, message_.marks().purged_below()};
      next_mark_ = 0;
    }
    for (const v1::FramePiece& piece : message_.frames()) {
      if (filled_ == 0) {
        AG_ASSIGN_OR_RETURN(partial_, AllocateFrame(piece.size()));
      }
      if (piece.data().size() > partial_.size() - filled_) {
        return Corrupt("the primary sent a frame that is longer than it said");
      }
      std::ranges::copy(std::as_bytes(std::span(piece.data())),
                        partial_.data() + filled_);
      filled_ += piece.data().size();
      if (filled_ < partial_.size()) continue;
      frames_.push_back({piece.first_epoch(), piece.last_epoch(),
                         std::exchange(partial_, {})});
      frame_bytes_ += std::exchange(filled_, 0);
    }
    return absl::OkStatus();
  }

  absl::Status Step() {
    if (!std::exchange(received_early_, false)) AG_RETURN_IF_ERROR(Receive());
    const bool more = message_.more();
    const Clock::time_point time = received_at_;
    if (more && frame_bytes_ < kBytesPerSync) return absl::OkStatus();
    AG_RETURN_IF_ERROR(Apply());
    if (more) return absl::OkStatus();
    listener_.OnCurrent(time);
    if (time - pool_made_at_ > kPoolLifetime) pool_.reset();
    return received_early_ ? absl::OkStatus() : Acknowledge();
  }

  absl::Status Apply() {
    if (epoch() < synced_ && synced_ <= message_.committed_epoch()) {
      AG_RETURN_IF_ERROR(writer_.Settle(/*committed=*/true));
    }
    AG_RETURN_IF_ERROR(CopyMarksIfDue());
    const std::vector<LoggedFrame> frames = std::exchange(frames_, {});
    frame_bytes_ = 0;
    for (auto next = frames.begin(); next != frames.end();) {
      // A frame that is not committed is logged alone, so that it can be taken
      // back. A mark needs the store to stop at its epoch.
      const uint64_t end = std::min(message_.committed_epoch(), next_mark_);
      const uint64_t first_epoch = next->first_epoch;
      std::vector<Buffer> together;
      do {
        together.push_back(next->bytes);
        synced_ = next->last_epoch;
        ++next;
      } while (next != frames.end() && next->last_epoch <= end);
      AG_RETURN_IF_ERROR(writer_.ApplyFrames(first_epoch, together,
                                             [&] { return AwaitCommit(); }));
      AG_RETURN_IF_ERROR(CopyMarksIfDue());
    }
    return absl::OkStatus();
  }

  absl::Status AwaitCommit() {
    while (message_.committed_epoch() < synced_) {
      AG_RETURN_IF_ERROR(Acknowledge());
      AG_RETURN_IF_ERROR(Receive());
      received_early_ = true;
    }
    return absl::OkStatus();
  }

  absl::Status CopyMarksIfDue() {
    if (epoch() < next_mark_) return absl::OkStatus();
    AG_ASSIGN_OR_RETURN(const bool copied, writer_.CopyMarks(marks_));
    if (!copied) {
      return NeedsCopy("it has passed the epoch of a tag that it lacks");
    }
    next_mark_ = UINT64_MAX;
    const auto consider = [&](uint64_t mark) {
      if (mark > epoch()) next_mark_ = std::min(next_mark_, mark);
    };
    for (const auto& [name, tagged] : marks_.tags) consider(tagged);
    if (marks_.purged_below > 0) consider(marks_.purged_below - 1);
    return absl::OkStatus();
  }

  uint64_t epoch() const { return store_.Pin()->epoch(); }

  Store& store_;
  Writer& writer_;
  const Channel& primary_;
  FollowListener& listener_;
  Deadline silence_;
  Call call_;
  v1::ReplicationService::Stub stub_;
  const std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::FollowRequest, v1::FollowResponse>>
      stream_;

  v1::FollowResponse message_;  // The latest.
  Clock::time_point received_at_;
  // Whether `message_` came while a commit was awaited, and is still to be
  // acted on.
  bool received_early_ = false;
  uint64_t synced_ = 0;  // The last epoch in the store's log.
  Marks marks_;
  uint64_t next_mark_ = UINT64_MAX;  // The epoch at which to copy the marks.
  std::unique_ptr<BlockPool> pool_;
  Clock::time_point pool_made_at_;
  std::vector<LoggedFrame> frames_;  // Received, but not yet logged.
  size_t frame_bytes_ = 0;
  Buffer partial_;  // The frame whose pieces are arriving.
  size_t filled_ = 0;
};

}  // namespace

bool IsBlank(const Snapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  return snapshot.epoch() == 0 &&
         std::ranges::all_of(schema.types(), [&](TypeId type) {
           return schema[type].count == 0;
         });
}

absl::Status ReceiveLog(Store& store, const Channel& primary, uint64_t member,
                        Membership membership, FollowListener& listener,
                        Cancelled cancelled) {
  AG_ASSIGN_OR_RETURN(const std::shared_ptr<Writer> writer, store.writer());
  absl::Status status = Receiver(store, *writer, primary, listener, cancelled)
                            .Run(member, membership);
  if (!status.GetPayload(kNeedsCopyPayload)) return status;
  spdlog::info("copying the graph from {}, because {}", primary.address(),
               status.message());
  const auto request = RequestOf<v1::BackupRequest>(store);
  AG_RETURN_IF_ERROR(writer->ReplaceWithCopy(
      [&](FileSink sink) {
        return Download(primary, request, sink, cancelled);
      },
      /*disposable=*/IsBlank(*store.Pin())));
  copies.Add();
  return absl::OkStatus();
}

bool HasParted(const absl::Status& status) {
  return status.GetPayload(kPartedPayload).has_value();
}

}  // namespace aethergraph
