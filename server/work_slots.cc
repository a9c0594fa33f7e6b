#include "server/work_slots.h"

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<WorkSlots::Slot> WorkSlots::Acquire(Cancelled cancelled) {
  std::unique_lock lock(mutex_);
  if (free_ > 0) {
    --free_;
    return Slot(this);
  }
  if (queue_.size() >= queue_length_) {
    return OverLimit("the daemon is busy: its queue of ", queue_length_,
                     " calls is full");
  }
  Waiter waiter;
  const auto place = queue_.insert(queue_.end(), &waiter);
  while (!waiter.wake.wait_for(lock, kCancelPollInterval,
                               [&] { return waiter.granted; })) {
    if (absl::Status status = CheckCancelled(cancelled); !status.ok()) {
      queue_.erase(place);
      return status;
    }
  }
  return Slot(this);
}

void WorkSlots::Free() {
  const std::scoped_lock lock(mutex_);
  if (queue_.empty()) {
    ++free_;
    return;
  }
  queue_.front()->granted = true;
  queue_.front()->wake.notify_one();
  queue_.pop_front();
}

}  // namespace aethergraph
