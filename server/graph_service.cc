#include "server/graph_service.h"

#include <chrono>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "engine/base/status.h"
#include "engine/formats/backup.h"
#include "engine/store/shard_backup.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "proto/wire_queries.h"
#include "proto/wire_writes.h"
#include "server/pieces.h"
#include "server/quick_queries.h"
#include "server/reply_stream.h"
#include "telemetry/process_metrics.h"
#include "telemetry/traced_write.h"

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

grpc::Status GraphService::GetVersion(Context* context,
                                      const v1::GetVersionRequest* request,
                                      v1::GetVersionResponse* response) {
  return gate_.Pass(*context, "GetVersion", Right::kRead, *request, [&] {
    response->set_protocol(wire::kProtocolVersion);
    return absl::OkStatus();
  });
}

grpc::Status GraphService::GetSchema(Context* context,
                                     const v1::GetSchemaRequest* request,
                                     v1::GetSchemaResponse* response) {
  return gate_.Pass(*context, "GetSchema", Right::kRead, *request, [&] {
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot,
                        SnapshotFor(*context, request->lease()));
    *response = wire::Encode(Describe(*snapshot));
    return absl::OkStatus();
  });
}

grpc::Status GraphService::GetSharedMemory(
    Context* context, const v1::GetSharedMemoryRequest* request,
    v1::GetSharedMemoryResponse* response) {
  return gate_.Pass(*context, "GetSharedMemory", Right::kRead, *request, [&] {
    response->set_socket(parts_.hub.socket_id());
    response->set_key(parts_.hub.key());
    return absl::OkStatus();
  });
}

absl::Status GraphService::CheckRdma() const {
  if (parts_.rdma != nullptr) return parts_.role.CheckReadable(/*seen=*/0);
  return absl::FailedPreconditionError("the daemon was started without --rdma");
}

grpc::Status GraphService::GetRdmaTables(
    Context* context, const v1::GetRdmaTablesRequest* request,
    v1::RdmaTables* tables) {
  return gate_.Pass(*context, "GetRdmaTables", Right::kRead, *request, [&] {
    AG_RETURN_IF_ERROR(CheckRdma());
    *tables = parts_.rdma->Tables();
    return absl::OkStatus();
  });
}

grpc::Status GraphService::ConnectRdma(
    Context* context, const v1::RdmaEndpoint* client,
    grpc::ServerWriter<v1::RdmaConnection>* writer) {
  return gate_.Pass(*context, "ConnectRdma", Right::kRead, *client, [&] {
    AG_RETURN_IF_ERROR(CheckRdma());
    return parts_.rdma->Serve(
        *client, [&](const v1::RdmaConnection& ours) { writer->Write(ours); },
        [&] { return context->IsCancelled() || !CheckRdma().ok(); });
  });
}

grpc::Status GraphService::Read(Context* context,
                                const v1::ReadRequest* request,
                                Writer* writer) {
  return gate_.Pass(*context, "Read", Right::kRead, *request, [&] {
    AG_ASSIGN_OR_RETURN(const Message* query, wire::QueryIn(*request));
    return AnswerAndSend(*context, *query, *writer);
  });
}

// Writes go straight to the gate, since decoding one checks its fields.
grpc::Status GraphService::Write(Context* context,
                                 const v1::WriteRequest* request,
                                 v1::WriteResponse* response) {
  return gate_.Pass(*context, "Write", Right::kWrite,
                    [&] { return Commit(*context, *request, *response); });
}

grpc::Status GraphService::WriteStream(
    Context* context,
    grpc::ServerReaderWriter<v1::WriteResponse, v1::WriteRequest>* stream) {
  return gate_.Pass(*context, "WriteStream", Right::kWrite, [&] {
    v1::WriteResponse response;
    // Read is false at the end, and also for a message that does not parse.
    // Only the latter clears the request.
    constexpr std::string_view kUnread = "unread";
    v1::WriteRequest request;
    while (request.set_idempotency_key(kUnread), stream->Read(&request)) {
      AG_RETURN_IF_ERROR(Commit(*context, request, response));
      if (!stream->Write(response)) {
        return absl::CancelledError("the client went away");
      }
    }
    return request.idempotency_key() == kUnread
               ? absl::OkStatus()
               : Invalid("a message of the stream is not a WriteRequest");
  });
}

grpc::Status GraphService::WriteInPieces(
    Context* context, grpc::ServerReader<v1::WritePiece>* reader,
    v1::WriteResponse* response) {
  return gate_.Pass(*context, "WriteInPieces", Right::kWrite, [&] {
    return Commit(
        *context, [&] { return ReadPieces(*reader, parts_.store); }, *response);
  });
}

grpc::Status GraphService::AddTag(Context* context,
                                  const v1::AddTagRequest* request,
                                  v1::AddTagResponse* response) {
  return gate_.Pass(*context, "AddTag", Right::kWrite, *request, [&] {
    AG_ASSIGN_OR_RETURN(const uint64_t epoch,
                        parts_.store.AddTag(request->name()));
    response->set_epoch(epoch);
    return absl::OkStatus();
  });
}

grpc::Status GraphService::DropTag(Context* context,
                                   const v1::DropTagRequest* request,
                                   v1::DropTagResponse*) {
  return gate_.Pass(*context, "DropTag", Right::kWrite, *request,
                    [&] { return parts_.store.DropTag(request->name()); });
}

grpc::Status GraphService::GetTags(Context* context,
                                   const v1::GetTagsRequest* request,
                                   v1::GetTagsResponse* response) {
  return gate_.Pass(*context, "GetTags", Right::kRead, *request, [&] {
    AG_RETURN_IF_ERROR(CheckReadable(*context));
    AG_ASSIGN_OR_RETURN(const TagEpochs epochs, parts_.store.ListTags());
    response->mutable_epochs()->insert(epochs.begin(), epochs.end());
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Checkpoint(Context* context,
                                      const v1::CheckpointRequest* request,
                                      v1::CheckpointResponse*) {
  return gate_.Pass(*context, "Checkpoint", Right::kWrite, *request, [&] {
    if (request->purge()) return parts_.store.Purge();
    return request->merge() ? parts_.store.Compact()
                            : parts_.store.Checkpoint();
  });
}

grpc::Status GraphService::Pin(Context* context, const v1::PinRequest* request,
                               v1::Lease* lease) {
  return gate_.Pass(*context, "Pin", Right::kRead, *request, [&] {
    if (request->has_tag() && request->lease() != 0) {
      return Invalid("give a lease or a tag, not both");
    }
    if (request->has_tag()) AG_RETURN_IF_ERROR(CheckReadable(*context));
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot,
                        request->has_tag()
                            ? parts_.store.PinTag(request->tag())
                            : SnapshotFor(*context, request->lease()));
    AG_ASSIGN_OR_RETURN(
        const uint64_t id,
        parts_.leases.Grant(gate_.Identify(*context), snapshot));
    lease->set_id(id);
    lease->set_epoch(snapshot->epoch());
    lease->set_milliseconds(parts_.leases.term().count());
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Renew(Context* context, const v1::Lease* lease,
                                 v1::Lease* renewed) {
  *renewed = *lease;
  return gate_.Pass(*context, "Renew", Right::kRead, *lease,
                    [&] { return parts_.leases.Use(lease->id()).status(); });
}

grpc::Status GraphService::RenewAll(Context* context,
                                    const v1::RenewAllRequest* request,
                                    v1::RenewAllResponse*) {
  return gate_.Pass(*context, "RenewAll", Right::kRead, *request, [&] {
    if (std::cmp_greater(request->leases_size(), Leases::kMaxLeases)) {
      return OverLimit("there are at most ", Leases::kMaxLeases, " leases");
    }
    for (const uint64_t id : request->leases()) {
      parts_.leases.Use(id).IgnoreError();
    }
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Release(Context* context, const v1::Lease* lease,
                                   v1::ReleaseResponse*) {
  return gate_.Pass(*context, "Release", Right::kRead, *lease, [&] {
    parts_.leases.Release(lease->id());
    return absl::OkStatus();
  });
}

grpc::Status GraphService::GetMetrics(Context* context,
                                      const v1::GetMetricsRequest* request,
                                      v1::GetMetricsResponse* response) {
  return gate_.Pass(*context, "GetMetrics", Right::kRead, *request, [&] {
    response->set_text(ToText(parts_.metrics.Collect()));
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Backup(Context* context,
                                  const v1::BackupRequest* request,
                                  grpc::ServerWriter<v1::FilePiece>* writer) {
  return gate_.Pass(*context, "Backup", Right::kRead, *request, [&] {
    v1::FilePiece piece;
    const auto send = [&](std::string_view name,
                          std::span<const std::byte> bytes) {
      piece.set_name(name);
      piece.set_data(AsText(bytes));
      return writer->Write(piece)
                 ? absl::OkStatus()
                 : absl::CancelledError("the client went away");
    };
    AG_ASSIGN_OR_RETURN(const Shard shard, wire::Decode(request->shard()));
    if (!shard.whole()) {
      if (request->lease() != 0) {
        return Invalid("give a lease or a shard, not both");
      }
      return ReadShardBackup(parts_.path, shard, v1::LIMIT_CHUNK_BYTES, send);
    }
    if (request->lease() == 0) {
      return ReadBackup(parts_.path, v1::LIMIT_CHUNK_BYTES, send);
    }
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot,
                        SnapshotFor(*context, request->lease()));
    return parts_.store.BackUp(*snapshot, v1::LIMIT_CHUNK_BYTES, send);
  });
}

absl::StatusOr<PinnedSnapshot> GraphService::SnapshotFor(const Context& context,
                                                         uint64_t lease) {
  if (lease != 0) return parts_.leases.Use(lease);
  AG_RETURN_IF_ERROR(CheckReadable(context));
  return parts_.store.Pin();
}

absl::Status GraphService::CheckReadable(const Context& context) {
  return parts_.role.CheckReadable(EpochSeenBy(context));
}

absl::Status GraphService::Commit(const Context& context,
                                  const v1::WriteRequest& request,
                                  v1::WriteResponse& response) {
  return Commit(context, [&] { return wire::Decode(request); }, response);
}

absl::Status GraphService::Commit(
    const Context& context,
    absl::FunctionRef<absl::StatusOr<WriteBatch>()> decode,
    v1::WriteResponse& response) {
  AG_ASSIGN_OR_RETURN(const WorkSlots::Slot slot,
                      parts_.write_slots.Acquire(gate_.Identify(context), [&] {
                        return context.IsCancelled();
                      }));
  AG_ASSIGN_OR_RETURN(const WriteBatch batch, decode());
  AG_ASSIGN_OR_RETURN(const WriteResult result,
                      TracedWrite(parts_.store, batch));
  response = wire::Encode(result);
  return absl::OkStatus();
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
