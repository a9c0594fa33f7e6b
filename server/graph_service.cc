#include "server/graph_service.h"

#include <string_view>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/backup.h"
#include "engine/store/shard_backup.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "proto/wire_writes.h"
#include "server/pieces.h"
#include "telemetry/process_metrics.h"
#include "telemetry/traced_write.h"

namespace aethergraph {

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
        *lease, parts_.leases.Grant(gate_.Identify(*context), snapshot));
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

}  // namespace aethergraph
