#include "client/rdma/rdma_feature_client.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "client/rdma/rdma_connection.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "client/transport/remote_source.h"
#include "engine/base/counters.h"
#include "engine/base/mutex.h"
#include "engine/memory/memory.h"
#include "rdma/gpu_stage.h"
#include "rdma/host_stage.h"

namespace aethergraph {
namespace {

constexpr size_t kFallbackBytes = size_t{16}
                                  << 20;  // The rows in one gRPC reply.

struct Advertisement {
  // With no node type given, it takes the default type if that has the
  // attribute, and otherwise the only type that has it.
  absl::StatusOr<const RemoteTable*> Find(const GatherOptions& wanted) const {
    absl::InlinedVector<const RemoteTable*, 4> others;
    for (const RemoteTable& table : tables) {
      if (table.attribute().name != wanted.attribute) continue;
      if (table.node_type_name() ==
          (wanted.node_type.empty() ? kDefaultNodeType : wanted.node_type)) {
        return &table;
      }
      if (wanted.node_type.empty()) others.push_back(&table);
    }
    if (others.size() == 1) return others[0];
    if (others.size() > 1) {
      return Invalid("name the node type: ", Quote(others[0]->node_type_name()),
                     " and ", Quote(others[1]->node_type_name()), " both have ",
                     Quote(wanted.attribute));
    }
    return Invalid(
        "the daemon exports no node attribute ", Quote(wanted.attribute),
        wanted.node_type.empty() ? "" : " of " + Quote(wanted.node_type));
  }

  bool Covers(const GatherOptions& wanted, std::span<const int64_t> ids) const {
    const absl::StatusOr<const RemoteTable*> table = Find(wanted);
    return table.ok() && std::ranges::all_of(ids, [&](int64_t id) {
             return (*table)->Covers(id);
           });
  }

  uint64_t instance = 0;
  std::vector<RemoteTable> tables;
};

Counter gathers("rdma_gathers_total", "Gathers by RDMA");
Counter gathered_rows("rdma_rows_total", "Rows in those gathers");
Counter retries("rdma_retries_total", "Rows found torn, and read again");
Latency gathering("rdma_gather_seconds", "Time that a gather took");

class Client final : public RdmaFeatureClient {
 public:
  explicit Client(RdmaOptions options) : options_(std::move(options)) {}

  absl::Status Open(const std::string& address, Cancelled cancelled) {
    const ConnectOptions by_grpc = {Transport::kTcp, options_.timeout,
                                    4 * kFallbackBytes, options_.credentials};
    AG_ASSIGN_OR_RETURN(channel_, Channel::Open(address, by_grpc));
    AG_RETURN_IF_ERROR(Refresh(cancelled).status());
    AG_ASSIGN_OR_RETURN(device_, Device::Open(options_.device));
    AG_ASSIGN_OR_RETURN(pool_, BlockPool::Create(options_.pool_bytes));
    AG_ASSIGN_OR_RETURN(fallback_,
                        RemoteSource::Connect(address, by_grpc, cancelled));
    const Deadline deadline(options_.timeout, cancelled);
    absl::StatusOr<std::unique_ptr<RdmaConnection>> connection =
        TakeConnection(GatheredRows::kHost, 1, deadline);
    if (!connection.ok()) return deadline.Explain(connection.status(), address);
    KeepIdle(GatheredRows::kHost, *std::move(connection));
    return absl::OkStatus();
  }

  absl::StatusOr<GatheredRows> GatherRows(std::span<const int64_t> ids,
                                          const GatherOptions& wanted,
                                          Cancelled cancelled) override {
    AG_RETURN_IF_ERROR(CheckNotForked());
    AG_RETURN_IF_ERROR(CheckCount(ids.size()));
    const Latency::Timer timer(gathering);
    const Deadline stop(options_.timeout, cancelled);
    absl::StatusOr<GatheredRows> rows = Try(ids, wanted, stop);
    if (absl::IsUnavailable(rows.status())) {
      // The idle connections would most likely fail too, each after a wait.
      CloseIdleConnections();
      // Only gRPC can tell whether the daemon has been restarted.
      channel_
          ->AcrossARestart([&] {
            const absl::Status refreshed = Refresh(stop).status();
            rows = refreshed.ok() ? Try(ids, wanted, stop) : refreshed;
            return rows.status();
          })
          .IgnoreError();
    }
    if (rows.ok()) return rows;
    return stop.Explain(rows.status(), channel_->address());
  }

  bool Exports(std::string_view node_type,
               std::string_view attribute) const override {
    return advertisement()->Find({attribute, node_type}).ok();
  }

  Stats stats() const override {
    const MutexLock lock(mutex_);
    return stats_;
  }

 private:
  std::shared_ptr<const Advertisement> advertisement() const {
    const MutexLock lock(mutex_);
    return advertisement_;
  }

  void Count(uint64_t Stats::* counter, uint64_t count) {
    const MutexLock lock(mutex_);
    stats_.*counter += count;
  }

  absl::StatusOr<std::shared_ptr<const Advertisement>> Refresh(
      Cancelled cancelled) {
    v1::RdmaTables message;
    AG_RETURN_IF_ERROR(channel_->Unary(&Stub::AsyncGetRdmaTables,
                                       v1::GetRdmaTablesRequest(), message,
                                       cancelled));
    auto fresh = std::make_shared<Advertisement>(message.instance());
    for (const v1::RdmaTable& table : message.tables()) {
      AG_ASSIGN_OR_RETURN(fresh->tables.emplace_back(),
                          RemoteTable::From(table));
    }
    const MutexLock lock(mutex_);
    ++stats_.refreshes;
    return advertisement_ = std::move(fresh);
  }

  absl::StatusOr<std::unique_ptr<RdmaConnection>> TakeConnection(
      int gpu, size_t row_bytes, Cancelled cancelled) {
    const size_t part_bytes = Stage::PartBytesFor(row_bytes);
    MutexLock lock(mutex_);
    Connections::node_type idle = idle_.extract(gpu);
    lock.unlock();
    if (idle && idle.mapped()->stage().part_bytes() >= part_bytes) {
      return std::move(idle.mapped());
    }
    idle = {};
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage,
                        gpu == GatheredRows::kHost
                            ? NewHostStage(part_bytes, *pool_)
                            : NewGpuStage(part_bytes, gpu));
    AG_ASSIGN_OR_RETURN(
        auto connection,
        RdmaConnection::Open(*channel_, *device_, std::move(stage), cancelled));
    lock.lock();
    ++stats_.connections;
    stats_.staging = connection->stage().Describe();
    return connection;
  }

  void CloseIdleConnections() {
    Connections closing;  // Destroyed after the lock is released.
    const MutexLock lock(mutex_);
    closing.swap(idle_);
  }

  void KeepIdle(int gpu, std::unique_ptr<RdmaConnection> connection) {
    const MutexLock lock(mutex_);
    idle_.emplace(gpu, std::move(connection));
  }

  absl::StatusOr<GatheredRows> Try(std::span<const int64_t> ids,
                                   const GatherOptions& wanted,
                                   Cancelled cancelled) {
    std::shared_ptr<const Advertisement> known = advertisement();
    if (!known->Covers(wanted, ids)) {
      AG_ASSIGN_OR_RETURN(known, Refresh(cancelled));
    }
    AG_ASSIGN_OR_RETURN(const RemoteTable* table, known->Find(wanted));
    AG_RETURN_IF_ERROR(CheckIds(ids, table->rows(), "node"));
    const AttributeInfo& attribute = table->attribute();
    if (wanted.gpu == GatheredRows::kHost &&
        ids.size() * attribute.row_bytes() > max_bytes_) {
      return OverLimit("a gather takes at most a third of memory");
    }

    // Declared first, so that it outlives a connection that fails and its
    // kernels.
    GatheredRows rows;
    AG_ASSIGN_OR_RETURN(
        std::unique_ptr<RdmaConnection> connection,
        TakeConnection(wanted.gpu, attribute.row_bytes(), cancelled));
    if (connection->instance() != known->instance) {
      return absl::UnavailableError("the daemon has been restarted");
    }
    AG_ASSIGN_OR_RETURN(
        rows, connection->stage().NewRows(
                  attribute.dtype, WithRows(ids.size(), attribute.row_shape)));
    if (!rows.array.data.empty()) {
      AG_RETURN_IF_ERROR(Fill(*connection, *table, ids, rows.array, cancelled));
    }
    KeepIdle(wanted.gpu, std::move(connection));
    Count(&Stats::rows, ids.size());
    gathers.Add();
    gathered_rows.Add(ids.size());
    return rows;
  }

  absl::Status Fill(RdmaConnection& connection, const RemoteTable& table,
                    std::span<const int64_t> ids, const Array& out,
                    Cancelled cancelled) {
    std::vector<WantedRow> left;
    std::vector<WantedRow> unregistered;
    left.reserve(ids.size());
    for (uint32_t position = 0; const int64_t id : ids) {
      (table.Covers(id) ? left : unregistered)
          .push_back({static_cast<uint32_t>(id), position++});
    }
    for (size_t round = 0; round <= options_.retries && !left.empty();
         ++round) {
      if (round > 0) {
        Count(&Stats::retried_rows, left.size());
        retries.Add(left.size());
      }
      AG_ASSIGN_OR_RETURN(left, connection.Read(table, left, out, cancelled));
    }
    left.insert(left.end(), unregistered.begin(), unregistered.end());
    const size_t step = kFallbackBytes / SlotBytes(out.row_bytes()) + 1;
    for (size_t first = 0; first < left.size(); first += step) {
      AG_RETURN_IF_ERROR(Fetch(
          connection.stage(), table,
          std::span(left).subspan(first, std::min(step, left.size() - first)),
          out, cancelled));
    }
    return left.empty() ? absl::OkStatus() : CheckNotReplaced(table, cancelled);
  }

  // The rows of a table that has been replaced all read as torn. Those fetched
  // by gRPC are then of the new table, and must not be mixed with older ones.
  absl::Status CheckNotReplaced(const RemoteTable& table, Cancelled cancelled) {
    AG_ASSIGN_OR_RETURN(const auto fresh, Refresh(cancelled));
    const absl::StatusOr<const RemoteTable*> now =
        fresh->Find({table.attribute().name, table.node_type_name()});
    if (now.ok() && (*now)->id() == table.id()) return absl::OkStatus();
    return absl::UnavailableError("the attribute has been replaced");
  }

  // Fetches rows by gRPC. They still pass through the stage, because `out` may
  // be on a GPU.
  absl::Status Fetch(Stage& stage, const RemoteTable& table, WantedRows wanted,
                     const Array& out, Cancelled cancelled) {
    std::vector<int64_t> ids(wanted.size());
    std::ranges::transform(wanted, ids.begin(), &WantedRow::id);
    FeaturesQuery query = {
        {Kind::kNode, table.node_type()}, table.attribute().name, ids};
    // Slots do not tell which nodes are deleted, so this must not either.
    query.zeros_for_deleted_nodes = table.id() != 0;
    AG_ASSIGN_OR_RETURN(const Batch reply, fallback_->Read(query, cancelled));
    if (reply.fields.size() != 1 ||
        reply.fields[0].array.shape != WithRows(ids.size(), out.row_shape()) ||
        reply.fields[0].array.dtype != out.dtype) {
      return absl::UnavailableError("the daemon now serves another graph");
    }
    const std::vector<uint64_t> slots =
        MakeSlots(reply.fields[0].array, wanted);
    Count(&Stats::fallback_rows, wanted.size());
    return Transfer(std::as_bytes(std::span(slots)), stage, wanted, out)
        .status();
  }

  // The key is the GPU that the stage is on, or GatheredRows::kHost.
  using Connections = std::multimap<int, std::unique_ptr<RdmaConnection>>;

  const RdmaOptions options_;
  const uint64_t max_bytes_ = LargestResult();
  std::unique_ptr<Channel> channel_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<BlockPool> pool_;
  std::shared_ptr<Source> fallback_;

  mutable Mutex mutex_;
  std::shared_ptr<const Advertisement> advertisement_ ABSL_GUARDED_BY(mutex_);
  Connections idle_ ABSL_GUARDED_BY(mutex_);
  Stats stats_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status RdmaFeatureClient::CheckCount(size_t ids) {
  constexpr size_t kMaxIds = size_t{1} << 30;
  if (ids <= kMaxIds) return absl::OkStatus();
  return OverLimit("a gather takes at most ", kMaxIds, " ids");
}

absl::StatusOr<std::shared_ptr<RdmaFeatureClient>> RdmaFeatureClient::Connect(
    const std::string& address, const RdmaOptions& options,
    Cancelled cancelled) {
  // A forked child shares the queue pairs, and would destroy its parent's.
  std::shared_ptr<Client> client(new Client(options), [](Client* made) {
    if (CheckNotForked().ok()) delete made;
  });
  AG_RETURN_IF_ERROR(client->Open(address, cancelled));
  return client;
}

}  // namespace aethergraph
