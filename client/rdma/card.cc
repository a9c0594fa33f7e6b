#include "client/rdma/card.h"

#include <algorithm>

#include "engine/base/status.h"
#include "rdma/card_feed.h"
#include "rdma/gpu_stage.h"
#include "rdma/host_stage.h"

namespace aethergraph {

absl::Status Card::Lend(Loan& loan, Destination destination, size_t rows,
                        size_t row_bytes, Cancelled cancelled) {
  constexpr size_t kRowsPerExtra = 4096;
  AG_RETURN_IF_ERROR(AddStage(loan, destination, row_bytes));
  AG_RETURN_IF_ERROR(AddConnection(loan, cancelled));
  {
    const MutexLock lock(mutex_);
    loan.extras_ = std::min(rows / kRowsPerExtra, most_extras_ - extras_lent_);
    extras_lent_ += loan.extras_;
  }
  for (size_t i = 0; i < loan.extras_; ++i) {
    const absl::Status status = AddConnection(loan, cancelled);
    // At the daemon's limit, the gather makes do with what it has.
    if (absl::IsResourceExhausted(status)) break;
    AG_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

void Card::Return(Loan& loan) {
  const MutexLock lock(mutex_);
  idle_stages_.insert(std::move(loan.stage_));
  for (std::unique_ptr<RdmaConnection>& connection : loan.connections_) {
    idle_connections_.push_back(std::move(connection));
  }
  loan.connections_.clear();
}

void Card::CloseIdle() {
  // These are destroyed after the lock is released.
  Stages stages;
  std::vector<std::unique_ptr<RdmaConnection>> connections;
  const MutexLock lock(mutex_);
  stages.swap(idle_stages_);
  connections.swap(idle_connections_);
}

absl::StatusOr<Card::RegisteredStage> Card::NewStage(Destination destination,
                                                     size_t part_bytes) const {
  AG_ASSIGN_OR_RETURN(
      std::unique_ptr<Stage> stage,
      destination.gpu == GatheredRows::kHost
          ? NewHostStage(part_bytes, pool_)
          : NewGpuStage(part_bytes, destination.gpu, destination.gpu_direct));
  AG_ASSIGN_OR_RETURN(Device::Registration registration,
                      stage->Register(*device_));
  return RegisteredStage{std::move(stage), std::move(registration)};
}

absl::Status Card::AddStage(Loan& loan, Destination destination,
                            size_t row_bytes) {
  const size_t smallest = Stage::PartBytesFor(row_bytes);
  {
    const MutexLock lock(mutex_);
    loan.stage_ = idle_stages_.extract(destination);
  }
  if (loan.stage_ && loan.stage().part_bytes() >= smallest) {
    return absl::OkStatus();
  }
  loan.stage_ = {};
  const size_t best = destination.gpu == GatheredRows::kHost
                          ? smallest
                          : GpuPartBytesFor(row_bytes);
  absl::StatusOr<RegisteredStage> stage = NewStage(destination, best);
  // The usual limit on locked memory, 8 MiB, has no room for large parts.
  if (absl::IsResourceExhausted(stage.status()) && best > smallest) {
    stage = NewStage(destination, smallest);
  }
  AG_RETURN_IF_ERROR(stage.status());
  Stages made;
  loan.stage_ = made.extract(made.emplace(destination, *std::move(stage)));
  return absl::OkStatus();
}

absl::Status Card::AddConnection(Loan& loan, Cancelled cancelled) {
  if (const MutexLock lock(mutex_); !idle_connections_.empty()) {
    loan.connections_.push_back(std::move(idle_connections_.back()));
    idle_connections_.pop_back();
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(std::unique_ptr<RdmaConnection> connection,
                      RdmaConnection::Open(channel_, *device_, cancelled));
  loan.connections_.push_back(std::move(connection));
  ++loan.opened_;
  return absl::OkStatus();
}

Card::Loan::~Loan() {
  if (extras_ == 0) return;
  const MutexLock lock(card_.mutex_);
  card_.extras_lent_ -= extras_;
}

bool Card::Loan::ConnectsTo(uint64_t instance) const {
  return std::ranges::all_of(connections_, [&](const auto& connection) {
    return connection->instance() == instance;
  });
}

absl::StatusOr<std::vector<WantedRow>> Card::Loan::Read(
    const RemoteTable& table, WantedRows wanted, const Array& out,
    Cancelled cancelled) {
  absl::InlinedVector<ReadQueue*, 4> queues;
  for (const auto& connection : connections_) {
    queues.push_back(&connection->queue());
  }
  CardFeed feed(queues, stage_.mapped().registration.local_key, table,
                SlotBytes(out.row_bytes()), cancelled);
  return Transfer(feed, stage(), wanted, out);
}

}  // namespace aethergraph
