#include "server/work_slots.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<WorkSlots::Slot> WorkSlots::Acquire(const Caller& caller,
                                                   Cancelled cancelled) {
  MutexLock lock(mutex_);
  if (free_slots_ > 0) {
    --free_slots_;
    return Slot(this);
  }
  Waiter waiter;
  waiter.connection = caller.connection;
  // This is allocated first, so that std::bad_alloc leaves no empty queue.
  std::list<Waiter*> entry = {&waiter};
  auto queue =
      std::ranges::find(queues_, caller.client(), &ClientQueue::client);
  if (queue == queues_.end()) {
    queue = queues_.emplace(queue, caller.client());
  }
  queue->waiters.splice(PlaceIn(*queue, waiter), entry);
  if (++queued_ > queue_length_) {
    const auto length = [](const ClientQueue& one) {
      return one.waiters.size();
    };
    auto longest = std::ranges::max_element(queues_, {}, length);
    if (length(*longest) == length(*queue)) longest = queue;
    EndWait(longest, *longest->waiters.back(), Outcome::kRefused);
  }
  while (!waiter.wake.wait_for(lock, kCancelPollInterval, [&] {
    return waiter.outcome != Outcome::kWaiting;
  })) {
    if (absl::Status status = CheckCancelled(cancelled); !status.ok()) {
      EndWait(queue, waiter, Outcome::kRefused);
      return status;
    }
  }
  if (waiter.outcome == Outcome::kGranted) return Slot(this);
  return OverLimit("the daemon is busy: its queue of ", queue_length_,
                   " calls is full");
}

size_t WorkSlots::queued() const {
  const MutexLock lock(mutex_);
  return queued_;
}

std::list<WorkSlots::Waiter*>::iterator WorkSlots::PlaceIn(ClientQueue& queue,
                                                           Waiter& waiter) {
  // The round at the front is closed, or newcomers could prolong it for ever.
  for (const Waiter* other : queue.waiters) {
    if (other == queue.waiters.front() ||
        other->connection == waiter.connection) {
      waiter.round = other->round + 1;
    }
  }
  return std::ranges::find_if(queue.waiters, [&](const Waiter* other) {
    return other->round > waiter.round;
  });
}

void WorkSlots::EndWait(QueueIterator queue, Waiter& waiter, Outcome outcome) {
  waiter.outcome = outcome;
  waiter.wake.notify_one();
  --queued_;
  queue->waiters.remove(&waiter);
  if (queue->waiters.empty()) queues_.erase(queue);
}

void WorkSlots::ReleaseSlot() {
  const MutexLock lock(mutex_);
  if (queues_.empty()) {
    ++free_slots_;
    return;
  }
  const auto queue = queues_.begin();
  queues_.splice(queues_.end(), queues_, queue);
  EndWait(queue, *queue->waiters.front(), Outcome::kGranted);
}

}  // namespace aethergraph
