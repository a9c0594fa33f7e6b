#include "client/rdma/rdma_feature_client.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "client/rdma/rdma_lane.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "client/transport/remote_source.h"
#include "engine/base/counters.h"
#include "engine/memory/memory.h"
#include "rdma/gpu_stage.h"
#include "rdma/host_stage.h"

namespace aethergraph {
namespace {

constexpr size_t kFallbackBytes = size_t{16} << 20;  // Of one reply.

struct Advertisement {
  // Of several that have the attribute, no name means the default node type.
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
    absl::StatusOr<std::unique_ptr<RdmaLane>> lane =
        TakeLane(GatheredRows::kHost, 1, deadline);
    if (!lane.ok()) return deadline.Explain(lane.status(), address);
    Return(GatheredRows::kHost, *std::move(lane));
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
      // Each would most likely fail too, after a wait of its own.
      CloseIdleLanes();
      // Only gRPC can tell whether the daemon is another one.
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
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

 private:
  std::shared_ptr<const Advertisement> advertisement() const {
    const std::scoped_lock lock(mutex_);
    return advertisement_;
  }

  void Count(uint64_t Stats::* counter, uint64_t count) {
    const std::scoped_lock lock(mutex_);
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
    const std::scoped_lock lock(mutex_);
    ++stats_.refreshes;
    return advertisement_ = std::move(fresh);
  }

  absl::StatusOr<std::unique_ptr<RdmaLane>> TakeLane(int gpu, size_t row_bytes,
                                                     Cancelled cancelled) {
    const size_t part_bytes = Stage::PartBytesFor(row_bytes);
    std::unique_lock lock(mutex_);
    Lanes::node_type idle = idle_.extract(gpu);
    lock.unlock();
    if (idle && idle.mapped()->stage().part_bytes() >= part_bytes) {
      return std::move(idle.mapped());
    }
    idle = {};
    AG_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage,
                        gpu == GatheredRows::kHost
                            ? NewHostStage(part_bytes, *pool_)
                            : NewGpuStage(part_bytes, gpu));
    AG_ASSIGN_OR_RETURN(auto lane, RdmaLane::Open(*channel_, *device_,
                                                  std::move(stage), cancelled));
    lock.lock();
    ++stats_.connections;
    stats_.staging = lane->stage().Describe();
    return lane;
  }

  void CloseIdleLanes() {
    Lanes closing;  // Once the lock is released.
    const std::scoped_lock lock(mutex_);
    closing.swap(idle_);
  }

  void Return(int gpu, std::unique_ptr<RdmaLane> lane) {
    const std::scoped_lock lock(mutex_);
    idle_.emplace(gpu, std::move(lane));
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

    GatheredRows rows;  // Outlives a lane that fails, and its kernels.
    AG_ASSIGN_OR_RETURN(std::unique_ptr<RdmaLane> lane,
                        TakeLane(wanted.gpu, attribute.row_bytes(), cancelled));
    if (lane->instance() != known->instance) {
      return absl::UnavailableError("the daemon has been restarted");
    }
    AG_ASSIGN_OR_RETURN(
        rows, lane->stage().NewRows(attribute.dtype,
                                    WithRows(ids.size(), attribute.row_shape)));
    if (!rows.array.data.empty()) {
      AG_RETURN_IF_ERROR(Fill(*lane, *table, ids, rows.array, cancelled));
    }
    Return(wanted.gpu, std::move(lane));
    Count(&Stats::rows, ids.size());
    gathers.Add();
    gathered_rows.Add(ids.size());
    return rows;
  }

  absl::Status Fill(RdmaLane& lane, const RemoteTable& table,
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
      AG_ASSIGN_OR_RETURN(left, lane.Read(table, left, out, cancelled));
    }
    left.insert(left.end(), unregistered.begin(), unregistered.end());
    const size_t step = kFallbackBytes / SlotBytes(out.row_bytes()) + 1;
    for (size_t first = 0; first < left.size(); first += step) {
      AG_RETURN_IF_ERROR(Fetch(
          lane.stage(), table,
          std::span(left).subspan(first, std::min(step, left.size() - first)),
          out, cancelled));
    }
    return absl::OkStatus();
  }

  // By gRPC, and then through the stage, which alone can reach `out`.
  absl::Status Fetch(Stage& stage, const RemoteTable& table, WantedRows wanted,
                     const Array& out, Cancelled cancelled) {
    std::vector<int64_t> ids(wanted.size());
    std::ranges::transform(wanted, ids.begin(), &WantedRow::id);
    AG_ASSIGN_OR_RETURN(
        const Batch reply,
        fallback_->Read(
            FeaturesQuery{
                {Kind::kNode, table.node_type()}, table.attribute().name, ids},
            cancelled));
    if (reply.fields.size() != 1 ||
        reply.fields[0].array.shape != WithRows(ids.size(), out.row_shape()) ||
        reply.fields[0].array.dtype != out.dtype) {
      return absl::UnavailableError("the daemon now serves another graph");
    }
    const std::vector<uint64_t> slots = Seal(reply.fields[0].array, wanted);
    Count(&Stats::fallback_rows, wanted.size());
    return Transfer(std::as_bytes(std::span(slots)), stage, wanted, out)
        .status();
  }

  using Lanes = std::multimap<int, std::unique_ptr<RdmaLane>>;  // By GPU.

  const RdmaOptions options_;
  const uint64_t max_bytes_ = LargestResult();
  std::unique_ptr<Channel> channel_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<BlockPool> pool_;
  std::shared_ptr<Source> fallback_;

  mutable std::mutex mutex_;  // Guards all below.
  std::shared_ptr<const Advertisement> advertisement_;
  Lanes idle_;
  Stats stats_;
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
