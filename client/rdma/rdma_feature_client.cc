#include "client/rdma/rdma_feature_client.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "client/rdma/card.h"
#include "client/transport/channel.h"
#include "client/transport/deadline.h"
#include "client/transport/remote_source.h"
#include "engine/base/counters.h"
#include "engine/base/mutex.h"
#include "engine/memory/memory.h"
#include "rdma/gpu_compactor.h"
#include "rdma/path_switch.h"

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
    AG_ASSIGN_OR_RETURN(pool_, BlockPool::Create(options_.pool_bytes));
    AG_ASSIGN_OR_RETURN(auto devices, Device::OpenAll(options_.device));
    for (std::unique_ptr<Device>& device : devices) {
      cards_.emplace_back(std::move(device), *channel_, *pool_,
                          options_.queue_pairs);
    }
    AG_ASSIGN_OR_RETURN(fallback_,
                        RemoteSource::Connect(address, by_grpc, cancelled));
    const Deadline deadline(options_.timeout, cancelled);
    // One connection is made at once, so that a wrong setting shows here.
    const absl::Status connected = WithLoan(
        GatheredRows::kHost, 0, 1, [](Card::Loan&) { return absl::OkStatus(); },
        [] { return true; }, deadline);
    return deadline.Explain(connected, address);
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

  absl::StatusOr<PathInUse> PathTo(int gpu) override {
    AG_RETURN_IF_ERROR(CheckNotForked());
    AG_ASSIGN_OR_RETURN(const PathSwitch* const paths, PathsTo(gpu));
    const auto [path, reason] = paths->state();
    return PathInUse{cards_[path.card].device().name(), path.gpu_direct,
                     reason};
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
    // A daemon that is stopping fails reads, for which a path may be blamed.
    if (advertisement_ != nullptr &&
        advertisement_->instance != fresh->instance) {
      for (auto& [gpu, paths] : paths_) paths.Reset();
    }
    return advertisement_ = std::move(fresh);
  }

  // Returns the paths to a GPU or the host, and plans them on first use.
  absl::StatusOr<PathSwitch*> PathsTo(int gpu) {
    if (const MutexLock lock(mutex_); paths_.contains(gpu)) {
      return &paths_.at(gpu);
    }
    std::string_view pci_address;
    if (gpu != GatheredRows::kHost) {
      AG_ASSIGN_OR_RETURN(const GpuCompactor* compactor,
                          GpuCompactor::Get(gpu));
      pci_address = compactor->gpu().pci_address();
    }
    std::vector<CardPort> ports;
    ports.reserve(cards_.size());
    for (const Card& card : cards_) {
      ports.push_back({card.device().name(), card.device().port_number()});
    }
    std::vector<ReadPath> plan = PlanPaths(ports, pci_address, options_.paths);
    const MutexLock lock(mutex_);
    return &paths_.try_emplace(gpu, std::move(plan)).first->second;
  }

  // Borrows a stage on `gpu` and connections for `rows` rows, and calls `work`
  // with them. If that fails although `daemon_is_unchanged`, it tries the next
  // path.
  absl::Status WithLoan(int gpu, size_t rows, size_t row_bytes,
                        absl::FunctionRef<absl::Status(Card::Loan&)> work,
                        absl::FunctionRef<bool()> daemon_is_unchanged,
                        Cancelled cancelled) {
    const auto attempt = [&](ReadPath path) -> absl::Status {
      Card& card = cards_[path.card];
      Card::Loan loan(card);
      AG_RETURN_IF_ERROR(
          card.Lend(loan, {gpu, path.gpu_direct}, rows, row_bytes, cancelled));
      CountLoan(loan);
      AG_RETURN_IF_ERROR(work(loan));
      card.Return(loan);
      return absl::OkStatus();
    };
    const auto is_fault_of_path = [&](const absl::Status& error) {
      if (absl::IsCancelled(error) || absl::IsAborted(error) ||
          absl::IsResourceExhausted(error)) {
        return false;
      }
      CloseIdleConnections();
      return daemon_is_unchanged();
    };
    AG_ASSIGN_OR_RETURN(PathSwitch* const paths, PathsTo(gpu));
    return paths->Use(attempt, is_fault_of_path);
  }

  void CountLoan(Card::Loan& loan) {
    const MutexLock lock(mutex_);
    stats_.connections += loan.opened();
    stats_.staging = loan.stage().Describe();
  }

  void CloseIdleConnections() {
    for (Card& card : cards_) card.CloseIdle();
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
    const GatherOptions::Part part =
        wanted.part.value_or(GatherOptions::Part{{}, ids.size()});
    if (wanted.gpu == GatheredRows::kHost &&
        part.result_rows * attribute.row_bytes() > max_bytes_) {
      return OverLimit("a gather takes at most a third of memory");
    }

    // It outlives a loan that fails, and so the kernels of the loan's stage.
    GatheredRows rows;
    const auto gather = [&](Card::Loan& loan) -> absl::Status {
      if (!loan.ConnectsTo(known->instance)) {
        return absl::UnavailableError("the daemon has been restarted");
      }
      rows = {};
      AG_ASSIGN_OR_RETURN(
          rows, NewRows(loan.stage(), wanted.allocator, attribute.dtype,
                        WithRows(part.result_rows, attribute.row_shape)));
      if (rows.array.data.empty()) return absl::OkStatus();
      return Fill(loan, *table, ids, part.positions, rows.array, cancelled);
    };
    const auto daemon_is_unchanged = [&] {
      return CheckNotReplaced(*table, cancelled).ok() &&
             advertisement()->instance == known->instance;
    };
    AG_RETURN_IF_ERROR(WithLoan(wanted.gpu, ids.size(), attribute.row_bytes(),
                                gather, daemon_is_unchanged, cancelled));
    Count(&Stats::rows, ids.size());
    gathers.Add();
    gathered_rows.Add(ids.size());
    return rows;
  }

  // Without `positions`, the rows go in the order of the ids.
  absl::Status Fill(Card::Loan& loan, const RemoteTable& table,
                    std::span<const int64_t> ids,
                    std::span<const uint32_t> positions, const Array& out,
                    Cancelled cancelled) {
    std::vector<WantedRow> left;
    std::vector<WantedRow> unregistered;
    left.reserve(ids.size());
    for (uint32_t i = 0; i < ids.size(); ++i) {
      (table.Covers(ids[i]) ? left : unregistered)
          .push_back({static_cast<uint32_t>(ids[i]),
                      positions.empty() ? i : positions[i]});
    }
    for (size_t round = 0; round <= options_.retries && !left.empty();
         ++round) {
      if (round > 0) {
        Count(&Stats::retried_rows, left.size());
        retries.Add(left.size());
      }
      AG_ASSIGN_OR_RETURN(left, loan.Read(table, left, out, cancelled));
    }
    left.insert(left.end(), unregistered.begin(), unregistered.end());
    const size_t step = kFallbackBytes / SlotBytes(out.row_bytes()) + 1;
    for (size_t first = 0; first < left.size(); first += step) {
      AG_RETURN_IF_ERROR(Fetch(
          loan.stage(), table,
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

  const RdmaOptions options_;
  const uint64_t max_bytes_ = LargestResult();
  std::unique_ptr<Channel> channel_;
  std::unique_ptr<BlockPool> pool_;
  std::deque<Card> cards_;
  std::shared_ptr<Source> fallback_;

  mutable Mutex mutex_;
  std::shared_ptr<const Advertisement> advertisement_ ABSL_GUARDED_BY(mutex_);
  // The key is a GPU's ordinal, or GatheredRows::kHost. None is ever erased.
  std::map<int, PathSwitch> paths_ ABSL_GUARDED_BY(mutex_);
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
  constexpr size_t kMostQueuePairs = 64;
  if (options.queue_pairs < 1 || options.queue_pairs > kMostQueuePairs) {
    return Invalid("queue_pairs must be from 1 to ", kMostQueuePairs, ", not ",
                   options.queue_pairs);
  }
  AG_RETURN_IF_ERROR(options.device.priority.Check());
  // A forked child shares the queue pairs, and would destroy its parent's.
  std::shared_ptr<Client> client(new Client(options), [](Client* made) {
    if (CheckNotForked().ok()) delete made;
  });
  AG_RETURN_IF_ERROR(client->Open(address, cancelled));
  return client;
}

}  // namespace aethergraph
