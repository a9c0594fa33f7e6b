#include "client/cache/device_queue.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/base/status.h"
#include "engine/features/gather.h"

namespace aethergraph {

using Action = DeviceQueue::Step::Action;

class DeviceQueue::QueuedDelivery final : public Delivery {
 public:
  QueuedDelivery(DeviceQueue& queue, uint64_t table, size_t row_bytes,
                 size_t rows)
      : queue_(queue), table_(table), row_bytes_(row_bytes), rows_(rows) {}

  // The device reads all the rows in one step.
  size_t step() const override { return rows_; }

  void Copy(size_t /*first*/, const Buffer& slots) override {
    ticket_ = std::make_shared<std::vector<uint64_t>>(1, queue_.next_number_++);
    queue_.Push({.action = Action::kRead,
                 .table = table_,
                 .row_bytes = row_bytes_,
                 .number = ticket_->front(),
                 .slots = {DType::kInt32, {rows_}, slots},
                 .reader = ticket_});
  }

  absl::Status Finish(std::span<const uint32_t> positions, Field fetched,
                      Batch& batch) override {
    if (ticket_ != nullptr) {
      ticket_->insert(ticket_->end(), positions.begin(), positions.end());
      const Buffer data(ticket_, std::as_writable_bytes(std::span(*ticket_)));
      batch.fields.push_back(
          {.type = fetched.type,
           .name = absl::StrCat(kCachedPrefix, fetched.name),
           .array = {DType::kInt64, {ticket_->size()}, data}});
    }
    batch.fields.push_back(std::move(fetched));
    return absl::OkStatus();
  }

 private:
  DeviceQueue& queue_;
  const uint64_t table_;
  const size_t row_bytes_;
  const size_t rows_;
  // The ticket, and then the positions. It is null if there were no slots.
  std::shared_ptr<std::vector<uint64_t>> ticket_;
};

class DeviceQueue::QueuedSlots final : public Slots {
 public:
  QueuedSlots(DeviceQueue& queue, size_t row_bytes, BlockPool& pool)
      : queue_(queue), row_bytes_(row_bytes), pool_(pool) {}

  absl::Status Resize(size_t slots) override {
    queue_.Push({Action::kResize, table_, row_bytes_, slots});
    return absl::OkStatus();
  }

  // The step has a copy of just its rows, since it may wait until later batches
  // are taken, and all that was fetched would wait with it.
  absl::Status Write(const Placements& placed, const Array& rows) override {
    const size_t count = placed.slots.size();
    AG_ASSIGN_OR_RETURN(const Buffer slots,
                        pool_.Allocate(count * sizeof(uint32_t)));
    std::ranges::copy(placed.slots, slots.As<uint32_t>().begin());
    AG_ASSIGN_OR_RETURN(const Buffer picked,
                        pool_.Allocate(count * row_bytes_));
    GatherRows<uint32_t>(rows, placed.picks, picked.bytes());
    queue_.Push({.action = Action::kWrite,
                 .table = table_,
                 .row_bytes = row_bytes_,
                 .slots = {DType::kInt32, {count}, slots},
                 .rows = {DType::kUInt8, {count, row_bytes_}, picked}});
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Delivery>> Deliver(size_t rows) override {
    return std::make_unique<QueuedDelivery>(queue_, table_, row_bytes_, rows);
  }

 private:
  DeviceQueue& queue_;
  const uint64_t table_ = queue_.next_number_++;
  const size_t row_bytes_;
  BlockPool& pool_;
};

std::unique_ptr<Slots> DeviceQueue::NewSlots(size_t row_bytes,
                                             BlockPool& pool) {
  return std::make_unique<QueuedSlots>(*this, row_bytes, pool);
}

void DeviceQueue::Push(Step step) {
  const MutexLock lock(mutex_);
  std::erase_if(steps_, [](const Step& queued) {
    return queued.action == Action::kRead && queued.reader.expired();
  });
  steps_.push_back(std::move(step));
}

std::vector<DeviceQueue::Step> DeviceQueue::TakeStepsFor(uint64_t ticket) {
  const MutexLock lock(mutex_);
  const auto own = std::ranges::find_if(steps_, [&](const Step& step) {
    return step.action == Action::kRead && step.number == ticket;
  });
  if (own == steps_.end()) return {};
  // Reads may pass each other, so those just before this one can stay.
  auto place = own;
  while (place != steps_.begin() && (place - 1)->action == Action::kRead) {
    --place;
  }
  std::iter_swap(place, own);
  std::vector<Step> taken(std::make_move_iterator(steps_.begin()),
                          std::make_move_iterator(place + 1));
  steps_.erase(steps_.begin(), place + 1);
  return taken;
}

}  // namespace aethergraph
