#ifndef AETHERGRAPH_SERVER_WORK_SLOTS_H_
#define AETHERGRAPH_SERVER_WORK_SLOTS_H_

#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"

namespace aethergraph {

// Bounds the daemon's work: a call's thread computes only while it holds a
// slot, and waits for one in a bounded, first-come queue. Thread-safe.
//
// A slot is handed from call to call, rather than the work to another thread,
// so a call that finds one free pays for no context switch.
class WorkSlots {
 public:
  struct Release {
    void operator()(WorkSlots* slots) const { slots->Free(); }
  };
  using Slot = std::unique_ptr<WorkSlots, Release>;

  WorkSlots(size_t slots, size_t queue_length)
      : free_(slots), queue_length_(queue_length) {}

  // RESOURCE_EXHAUSTED at once if the queue is full.
  absl::StatusOr<Slot> Acquire(Cancelled cancelled);

 private:
  struct Waiter {
    std::condition_variable wake;
    bool granted = false;
  };

  void Free();

  std::mutex mutex_;
  size_t free_;  // Zero whenever anyone waits.
  const size_t queue_length_;
  std::list<Waiter*> queue_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_WORK_SLOTS_H_
