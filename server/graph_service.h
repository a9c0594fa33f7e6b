#ifndef AETHERGRAPH_SERVER_GRAPH_SERVICE_H_
#define AETHERGRAPH_SERVER_GRAPH_SERVICE_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "engine/memory/block_pool.h"
#include "engine/sampling/reader.h"
#include "engine/store/store.h"
#include "proto/graph.grpc.pb.h"
#include "server/gate.h"
#include "server/leases.h"
#include "server/limits.h"
#include "server/metrics.h"
#include "server/quota.h"
#include "server/rdma_host.h"
#include "server/replication/role.h"
#include "server/shared_memory_hub.h"
#include "server/work_slots.h"

namespace aethergraph {

// Turns calls into queries and writes, and their results into replies.
class GraphService final : public v1::GraphService::Service {
 public:
  // All of these outlive the service.
  struct Parts {
    Store& store;
    BlockPool& pool;  // For clients without shared memory.
    SharedMemoryHub& hub;
    WorkSlots& slots;
    WorkSlots& quick_slots;  // For the reads that pass IsQuick.
    WorkSlots& index_waits;  // Held while a read waits for an index.
    WorkSlots& write_slots;
    Leases& leases;
    Metrics& metrics;
    Callers& callers;
    const Limits& limits;
    const Path& path;  // The store's files, for backups.
    RdmaHost* rdma;    // Null without --rdma.
    Role& role;
  };

  explicit GraphService(const Parts& parts)
      : parts_(parts),
        gate_(parts.callers, parts.metrics),
        unsent_(parts.limits.client_bytes) {}

 private:
  using Context = grpc::ServerContext;
  using Message = google::protobuf::Message;
  using Writer = grpc::ServerWriter<v1::Reply>;

  grpc::Status GetVersion(Context*, const v1::GetVersionRequest*,
                          v1::GetVersionResponse*) override;
  grpc::Status GetSchema(Context*, const v1::GetSchemaRequest*,
                         v1::GetSchemaResponse*) override;
  grpc::Status GetSharedMemory(Context*, const v1::GetSharedMemoryRequest*,
                               v1::GetSharedMemoryResponse*) override;
  grpc::Status GetRdmaTables(Context*, const v1::GetRdmaTablesRequest*,
                             v1::RdmaTables*) override;
  grpc::Status ConnectRdma(Context*, const v1::RdmaEndpoint*,
                           grpc::ServerWriter<v1::RdmaConnection>*) override;

  grpc::Status Read(Context*, const v1::ReadRequest*, Writer*) override;
  // The first release had a call for each query. Later queries need none.
  grpc::Status Sample(Context* context, const v1::SampleRequest* query,
                      Writer* writer) override {
    return ServeQuery("Sample", *context, *query, *writer);
  }
  grpc::Status GetNeighbors(Context* context,
                            const v1::GetNeighborsRequest* query,
                            Writer* writer) override {
    return ServeQuery("GetNeighbors", *context, *query, *writer);
  }
  grpc::Status GetDegrees(Context* context, const v1::GetDegreesRequest* query,
                          Writer* writer) override {
    return ServeQuery("GetDegrees", *context, *query, *writer);
  }
  grpc::Status HasEdges(Context* context, const v1::HasEdgesRequest* query,
                        Writer* writer) override {
    return ServeQuery("HasEdges", *context, *query, *writer);
  }
  grpc::Status GetFeatures(Context* context,
                           const v1::GetFeaturesRequest* query,
                           Writer* writer) override {
    return ServeQuery("GetFeatures", *context, *query, *writer);
  }
  grpc::Status GetExternalIds(Context* context,
                              const v1::GetExternalIdsRequest* query,
                              Writer* writer) override {
    return ServeQuery("GetExternalIds", *context, *query, *writer);
  }
  grpc::Status GetNodes(Context* context, const v1::GetNodesRequest* query,
                        Writer* writer) override {
    return ServeQuery("GetNodes", *context, *query, *writer);
  }
  grpc::Status GetPartitions(Context* context,
                             const v1::GetPartitionsRequest* query,
                             Writer* writer) override {
    return ServeQuery("GetPartitions", *context, *query, *writer);
  }

  grpc::Status Write(Context*, const v1::WriteRequest*,
                     v1::WriteResponse*) override;
  grpc::Status WriteStream(
      Context*,
      grpc::ServerReaderWriter<v1::WriteResponse, v1::WriteRequest>*) override;
  grpc::Status WriteInPieces(Context*, grpc::ServerReader<v1::WritePiece>*,
                             v1::WriteResponse*) override;
  grpc::Status AddTag(Context*, const v1::AddTagRequest*,
                      v1::AddTagResponse*) override;
  grpc::Status DropTag(Context*, const v1::DropTagRequest*,
                       v1::DropTagResponse*) override;
  grpc::Status GetTags(Context*, const v1::GetTagsRequest*,
                       v1::GetTagsResponse*) override;
  grpc::Status Checkpoint(Context*, const v1::CheckpointRequest*,
                          v1::CheckpointResponse*) override;
  grpc::Status Pin(Context*, const v1::PinRequest*, v1::Lease*) override;
  grpc::Status Renew(Context*, const v1::Lease*, v1::Lease*) override;
  grpc::Status RenewAll(Context*, const v1::RenewAllRequest*,
                        v1::RenewAllResponse*) override;
  grpc::Status Release(Context*, const v1::Lease*,
                       v1::ReleaseResponse*) override;

  grpc::Status GetMetrics(Context*, const v1::GetMetricsRequest*,
                          v1::GetMetricsResponse*) override;
  grpc::Status Backup(Context*, const v1::BackupRequest*,
                      grpc::ServerWriter<v1::FilePiece>*) override;

  grpc::Status ServeQuery(const char* method, const Context& context,
                          const Message& query, Writer& writer);
  absl::Status AnswerAndSend(const Context& context, const Message& query,
                             Writer& writer);
  absl::StatusOr<Batch> Answer(const Context& context, const Caller& client,
                               const Query& query,
                               const v1::ReadOptions& options, BlockPool& pool);
  absl::Status Send(const Caller& client, const Batch& batch,
                    const v1::ReadOptions& options,
                    SharedMemorySession* session, Writer& writer);
  absl::Status Commit(const Context& context, const v1::WriteRequest& request,
                      v1::WriteResponse& response);
  // Waits for a slot, and only then calls `decode` and commits its batch.
  absl::Status Commit(const Context& context,
                      absl::FunctionRef<absl::StatusOr<WriteBatch>()> decode,
                      v1::WriteResponse& response);
  // Returns the leased snapshot, or the newest if `lease` is zero.
  absl::StatusOr<PinnedSnapshot> SnapshotFor(const Context& context,
                                             uint64_t lease);
  absl::Status CheckReadable(const Context& context);
  absl::Status CheckRdma() const;

  const Parts parts_;
  const Gate gate_;
  Quota unsent_;  // The bytes of replies that each client has yet to read.
  Reader reader_;
  // When a quick query last arrived.
  std::atomic<std::chrono::steady_clock::time_point> last_quick_query_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_GRAPH_SERVICE_H_
