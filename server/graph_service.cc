#include "server/graph_service.h"

#include <chrono>
#include <optional>
#include <variant>
#include <vector>

#include "engine/base/status.h"
#include "proto/wire.h"
#include "proto/wire_writes.h"
#include "server/reply_stream.h"
#include "spdlog/spdlog.h"

namespace aethergraph {

grpc::Status GraphService::GetSchema(Context*,
                                     const v1::GetSchemaRequest* request,
                                     v1::GetSchemaResponse* response) {
  return Handle("GetSchema", [&] {
    AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot,
                        SnapshotFor(request->lease()));
    *response = wire::Encode(Describe(*snapshot));
    return absl::OkStatus();
  });
}

grpc::Status GraphService::GetSharedMemory(
    Context*, const v1::GetSharedMemoryRequest*,
    v1::GetSharedMemoryResponse* response) {
  return Handle("GetSharedMemory", [&] {
    response->set_socket(parts_.hub.socket_id());
    return absl::OkStatus();
  });
}

absl::Status GraphService::CheckRdma() const {
  if (parts_.rdma != nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError("the daemon was started without --rdma");
}

grpc::Status GraphService::GetRdmaTables(Context*,
                                         const v1::GetRdmaTablesRequest*,
                                         v1::RdmaTables* tables) {
  return Handle("GetRdmaTables", [&] {
    AG_RETURN_IF_ERROR(CheckRdma());
    *tables = parts_.rdma->Tables();
    return absl::OkStatus();
  });
}

grpc::Status GraphService::ConnectRdma(
    Context* context, const v1::RdmaEndpoint* client,
    grpc::ServerWriter<v1::RdmaConnection>* writer) {
  return Handle("ConnectRdma", [&] {
    AG_RETURN_IF_ERROR(CheckRdma());
    return parts_.rdma->Serve(
        *client, [&](const v1::RdmaConnection& ours) { writer->Write(ours); },
        [&] { return context->IsCancelled(); });
  });
}

grpc::Status GraphService::Sample(Context* context,
                                  const v1::SampleRequest* request,
                                  Writer* writer) {
  SamplingOptions sampling;
  return Read("Sample", *context, wire::Decode(*request, sampling),
              request->options(), *writer);
}

grpc::Status GraphService::GetNeighbors(Context* context,
                                        const v1::GetNeighborsRequest* request,
                                        Writer* writer) {
  return Read("GetNeighbors", *context, wire::Decode(*request),
              request->options(), *writer);
}

grpc::Status GraphService::GetDegrees(Context* context,
                                      const v1::GetDegreesRequest* request,
                                      Writer* writer) {
  return Read("GetDegrees", *context, wire::Decode(*request),
              request->options(), *writer);
}

grpc::Status GraphService::HasEdges(Context* context,
                                    const v1::HasEdgesRequest* request,
                                    Writer* writer) {
  return Read("HasEdges", *context, wire::Decode(*request), request->options(),
              *writer);
}

grpc::Status GraphService::GetFeatures(Context* context,
                                       const v1::GetFeaturesRequest* request,
                                       Writer* writer) {
  return Read("GetFeatures", *context, wire::Decode(*request),
              request->options(), *writer);
}

grpc::Status GraphService::GetExternalIds(
    Context* context, const v1::GetExternalIdsRequest* request,
    Writer* writer) {
  return Read("GetExternalIds", *context, wire::Decode(*request),
              request->options(), *writer);
}

grpc::Status GraphService::GetNodes(Context* context,
                                    const v1::GetNodesRequest* request,
                                    Writer* writer) {
  return Read("GetNodes", *context, wire::Decode(*request), request->options(),
              *writer);
}

grpc::Status GraphService::GetPartitions(
    Context* context, const v1::GetPartitionsRequest* request, Writer* writer) {
  return Read("GetPartitions", *context, wire::Decode(*request),
              request->options(), *writer);
}

grpc::Status GraphService::Write(Context* context,
                                 const v1::WriteRequest* request,
                                 v1::WriteResponse* response) {
  return Handle("Write", [&] { return Commit(*context, *request, *response); });
}

grpc::Status GraphService::WriteStream(
    Context* context,
    grpc::ServerReaderWriter<v1::WriteResponse, v1::WriteRequest>* stream) {
  return Handle("WriteStream", [&] {
    v1::WriteResponse response;
    for (v1::WriteRequest request; stream->Read(&request);) {
      AG_RETURN_IF_ERROR(Commit(*context, request, response));
      if (!stream->Write(response)) {
        return absl::CancelledError("the client went away");
      }
    }
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Checkpoint(Context*, const v1::CheckpointRequest*,
                                      v1::CheckpointResponse*) {
  return Handle("Checkpoint", [&] { return parts_.store.Checkpoint(); });
}

grpc::Status GraphService::Pin(Context*, const v1::PinRequest*,
                               v1::Lease* lease) {
  return Handle("Pin", [&] {
    const PinnedSnapshot snapshot = parts_.store.Pin();
    AG_ASSIGN_OR_RETURN(const uint64_t id, parts_.leases.Grant(snapshot));
    lease->set_id(id);
    lease->set_epoch(snapshot->epoch());
    lease->set_milliseconds(parts_.leases.term().count());
    return absl::OkStatus();
  });
}

grpc::Status GraphService::Renew(Context*, const v1::Lease* lease,
                                 v1::Lease* renewed) {
  *renewed = *lease;
  return Handle("Renew",
                [&] { return parts_.leases.Use(lease->id()).status(); });
}

grpc::Status GraphService::Release(Context*, const v1::Lease* lease,
                                   v1::ReleaseResponse*) {
  return Handle("Release", [&] {
    parts_.leases.Release(lease->id());
    return absl::OkStatus();
  });
}

absl::StatusOr<PinnedSnapshot> GraphService::SnapshotFor(uint64_t lease) {
  if (lease == 0) return parts_.store.Pin();
  return parts_.leases.Use(lease);
}

absl::Status GraphService::Commit(const Context& context,
                                  const v1::WriteRequest& request,
                                  v1::WriteResponse& response) {
  AG_ASSIGN_OR_RETURN(
      const WorkSlots::Slot slot,
      parts_.write_slots.Acquire([&] { return context.IsCancelled(); }));
  AG_ASSIGN_OR_RETURN(const WriteBatch batch, wire::Decode(request));
  AG_ASSIGN_OR_RETURN(const WriteResult result, parts_.store.Write(batch));
  parts_.metrics.CountWrite();
  response = wire::Encode(result);
  return absl::OkStatus();
}

grpc::Status GraphService::Handle(const char* method,
                                  absl::FunctionRef<absl::Status()> work) {
  const auto start = std::chrono::steady_clock::now();
  const absl::Status status = work();
  parts_.metrics.CountCall(method, status,
                           std::chrono::steady_clock::now() - start);
  if (!status.ok()) {
    // Damage is the operator's business; a bad request is the client's.
    spdlog::log(
        absl::IsDataLoss(status) ? spdlog::level::err : spdlog::level::debug,
        "{}: {}", method, status.message());
  }
  return wire::Encode(status);
}

grpc::Status GraphService::Read(const char* method, const Context& context,
                                const absl::StatusOr<Query>& query,
                                const v1::ReadOptions& options,
                                Writer& writer) {
  return Handle(method, [&] {
    AG_RETURN_IF_ERROR(query.status());
    const v1::SharedMemoryState& state = options.shared_memory();
    const auto session = options.has_shared_memory()
                             ? parts_.hub.Find(state.session())
                             : nullptr;
    if (session != nullptr) session->Settle(state);
    AG_ASSIGN_OR_RETURN(
        const Batch batch,
        Answer(context, *query, options.lease(),
               session != nullptr ? session->pool() : parts_.pool));

    v1::ReplyHeader header;
    header.set_epoch(batch.epoch);
    header.set_unknown_session(options.has_shared_memory() &&
                               session == nullptr);
    std::vector<Buffer> streamed;
    for (const Field& field : batch.fields) {
      v1::ArrayHeader& array = *header.add_arrays() = wire::Encode(field);
      const Buffer& data = field.array.data;
      if (const auto offset = session != nullptr
                                  ? session->Lend(state.call(), data)
                                  : std::nullopt) {
        array.set_shared_offset(*offset);
      } else {
        streamed.push_back(data);
      }
      parts_.metrics.CountSent(data.size(), array.has_shared_offset());
    }
    return StreamReply(std::move(header), streamed, writer);
  });
}

absl::StatusOr<Batch> GraphService::Answer(const Context& context,
                                           const Query& query, uint64_t lease,
                                           BlockPool& pool) {
  // Also true past the deadline.
  const auto cancelled = [&] { return context.IsCancelled(); };
  // Held only until the answer is ready, so a slow reader delays no one else.
  AG_ASSIGN_OR_RETURN(const WorkSlots::Slot slot,
                      parts_.slots.Acquire(cancelled));
  AG_ASSIGN_OR_RETURN(const PinnedSnapshot snapshot, SnapshotFor(lease));
  absl::StatusOr<Batch> batch =
      reader_.Read(*snapshot, query, {pool, parts_.max_reply_bytes, cancelled});
  if (batch.ok() && std::holds_alternative<SampleQuery>(query)) {
    parts_.metrics.CountSample(*batch);
  }
  return batch;
}

}  // namespace aethergraph
