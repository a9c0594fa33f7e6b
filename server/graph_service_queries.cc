// The part of GraphService that answers queries.

#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "engine/base/status.h"
#include "proto/wire.h"
#include "proto/wire_queries.h"
#include "server/graph_service.h"
#include "server/quick_queries.h"
#include "server/reply_stream.h"

namespace aethergraph {
namespace {

// Each call that waits has a thread, so it must hold one of `waits`. A call
// whose indexes are built never polls, and takes none.
absl::Status AwaitIndexesIfRoom(const Snapshot& snapshot, const Query& query,
                                WorkSlots& waits, Cancelled cancelled) {
  absl::StatusOr<WorkSlots::Slot> slot = WorkSlots::Slot();
  absl::Status status = AwaitIndexes(snapshot, query, [&] {
    if (slot.ok() && *slot == nullptr) slot = waits.Acquire("", cancelled);
    return !slot.ok() || cancelled();
  });
  if (slot.ok()) return status;
  return OverLimit(
      "the daemon is busy: too many calls wait for an index that is being "
      "built");
}

}  // namespace

grpc::Status GraphService::Read(Context* context,
                                const v1::ReadRequest* request,
                                Writer* writer) {
  return gate_.Pass(*context, "Read", Right::kRead, *request, [&] {
    AG_ASSIGN_OR_RETURN(const Message* query, wire::QueryIn(*request));
    return AnswerAndSend(*context, *query, *writer);
  });
}

grpc::Status GraphService::ServeQuery(const char* method,
                                      const Context& context,
                                      const Message& query, Writer& writer) {
  return gate_.Pass(context, method, Right::kRead, query,
                    [&] { return AnswerAndSend(context, query, writer); });
}

absl::Status GraphService::AnswerAndSend(const Context& context,
                                         const Message& query, Writer& writer) {
  SamplingOptions sampling;
  AG_ASSIGN_OR_RETURN(const Query decoded, wire::DecodeQuery(query, sampling));
  const v1::ReadOptions& options = wire::ReadOptionsOf(query);
  const Caller client = gate_.Identify(context);
  const v1::SharedMemoryState& state = options.shared_memory();
  const auto session =
      options.has_shared_memory() ? parts_.hub.Find(state.session()) : nullptr;
  if (session != nullptr) session->Settle(state);
  AG_ASSIGN_OR_RETURN(
      const Batch batch,
      Answer(context, client, decoded, options,
             session != nullptr ? session->pool() : parts_.pool));
  return Send(client, batch, options, session.get(), writer);
}

absl::StatusOr<Batch> GraphService::Answer(const Context& context,
                                           const Caller& client,
                                           const Query& query,
                                           const v1::ReadOptions& options,
                                           BlockPool& pool) {
  const Limits& limits = parts_.limits;
  if (const auto* sample = std::get_if<SampleQuery>(&query);
      sample != nullptr && sample->seeds.size() > limits.seeds) {
    return OverLimit("the batch has ", sample->seeds.size(),
                     " seeds, over the limit of ", limits.seeds,
                     " that --max-seeds sets");
  }
  // IsCancelled is also true once the deadline has passed. It polls the
  // network, which costs more than drawing a few edges, so it is asked only
  // once in a while.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kBetweenPolls{1};
  Clock::time_point next_poll = Clock::now() + kBetweenPolls;
  const bool quick = IsQuick(query);
  if (quick) last_quick_query_ = Clock::now();
  const auto cancelled = [&] {
    const Clock::time_point now = Clock::now();
    // A quick query passes through several threads, each of which could wait
    // for the rest of a busy thread's time slice. So while such queries come,
    // the others offer their cores at every poll.
    constexpr std::chrono::milliseconds kLately{100};
    if (!quick && now < last_quick_query_.load() + kLately) {
      std::this_thread::yield();
    }
    if (now < next_poll) return false;
    if (context.IsCancelled()) return true;
    next_poll = now + kBetweenPolls;
    return false;
  };
  std::optional<PinnedSnapshot> exact;
  if (options.has_epoch()) {
    if (options.lease() != 0) {
      return Invalid("give a lease or an epoch, not both");
    }
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot pinned,
                        parts_.role.PinEpoch(options.epoch(), options.run()));
    exact.emplace(pinned);
  }
  const auto pin = [&]() -> absl::StatusOr<PinnedSnapshot> {
    if (exact) return *exact;
    return SnapshotFor(context, options.lease());
  };
  // The slot is held only while the call computes, so that neither an index
  // that is being built nor a client that reads slowly delays anyone else.
  {
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot early, pin());
    AG_RETURN_IF_ERROR(
        AwaitIndexesIfRoom(*early, query, parts_.index_waits, cancelled));
  }
  WorkSlots& slots = quick ? parts_.quick_slots : parts_.slots;
  AG_ASSIGN_OR_RETURN(const WorkSlots::Slot slot,
                      slots.Acquire(client, cancelled));
  // During those waits the graph may have moved on, or become unreadable.
  AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot, pin());
  absl::StatusOr<Batch> batch =
      reader_.Read(*snapshot, query, {pool, limits.reply_bytes, cancelled});
  if (batch.ok() && !parts_.role.shard().whole()) {
    batch->run = parts_.role.RunOf(*snapshot);
  }
  return batch;
}

absl::Status GraphService::Send(const Caller& client, const Batch& batch,
                                const v1::ReadOptions& options,
                                SharedMemorySession* session, Writer& writer) {
  v1::ReplyHeader header;
  header.set_epoch(batch.epoch);
  header.set_run(batch.run);
  header.set_unknown_session(options.has_shared_memory() && session == nullptr);
  std::vector<Buffer> streamed;
  uint64_t lent_bytes = 0;
  uint64_t streamed_bytes = 0;
  for (const Field& field : batch.fields) {
    v1::ArrayHeader& array = *header.add_arrays() = wire::Encode(field);
    const Buffer& data = field.array.data;
    if (const auto offset =
            session != nullptr
                ? session->Lend(options.shared_memory().call(), data)
                : std::nullopt) {
      array.set_shared_offset(*offset);
      lent_bytes += data.size();
    } else {
      streamed.push_back(data);
      streamed_bytes += data.size();
    }
  }
  const Quota::Share unsent = unsent_.Take(client, streamed_bytes);
  if (unsent == nullptr) {
    return OverLimit(
        "this client has ", unsent_.LimitReachedBy(client),
        " bytes of replies yet to read, which is the limit of --client-memory");
  }
  parts_.metrics.CountSent(lent_bytes, streamed_bytes);
  return StreamReply(std::move(header), streamed, writer);
}

}  // namespace aethergraph
