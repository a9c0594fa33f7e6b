#ifndef AETHERGRAPH_SERVER_WORK_SLOTS_H_
#define AETHERGRAPH_SERVER_WORK_SLOTS_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/base/mutex.h"
#include "server/caller.h"

namespace aethergraph {

// Bounds the daemon's work: a call's thread computes only while it holds a
// slot, and waits for one in a bounded queue. Clients take turns, however many
// calls each has waiting, and so do the connections of one client. Thread-safe.
//
// The work stays on the call's own thread, and only the slot is handed on. So a
// call that finds a free slot pays for no context switch.
class WorkSlots {
 public:
  // The deleter of a Slot.
  struct Release {
    void operator()(WorkSlots* slots) const { slots->ReleaseSlot(); }
  };
  // The right to compute, until it is destroyed.
  using Slot = std::unique_ptr<WorkSlots, Release>;

  WorkSlots(size_t slots, size_t queue_length)
      : queue_length_(queue_length), free_slots_(slots) {}

  // Waits for a slot. If that overfills the queue, the client with the most
  // waiting calls has the last in its line refused with RESOURCE_EXHAUSTED.
  // That may be this call or another.
  absl::StatusOr<Slot> Acquire(const Caller& caller, Cancelled cancelled);

  // The number of calls that are waiting.
  size_t queued() const;

 private:
  enum class Outcome : uint8_t { kWaiting, kGranted, kRefused };

  struct Waiter {
    std::condition_variable wake;
    Outcome outcome = Outcome::kWaiting;
    std::string_view connection;
    uint64_t round = 0;  // A connection has one call in each round.
  };

  // One client's waiting calls, by round and then by age.
  struct ClientQueue {
    std::string client;
    std::list<Waiter*> waiters;  // Never empty.
  };
  using QueueIterator = std::list<ClientQueue>::iterator;

  // Sets the round of a new `waiter`, and returns its place in `queue`.
  static std::list<Waiter*>::iterator PlaceIn(ClientQueue& queue,
                                              Waiter& waiter);
  // Removes `waiter` from `queue` and wakes it. Erases the queue if that leaves
  // it empty.
  void EndWait(QueueIterator queue, Waiter& waiter, Outcome outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseSlot();

  const size_t queue_length_;
  mutable Mutex mutex_;
  size_t free_slots_ ABSL_GUARDED_BY(mutex_);  // Zero whenever a call waits.
  size_t queued_ ABSL_GUARDED_BY(mutex_) = 0;
  // The first client in this list gets the next slot.
  std::list<ClientQueue> queues_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_WORK_SLOTS_H_
