#ifndef AETHERGRAPH_SERVER_WORK_SLOTS_H_
#define AETHERGRAPH_SERVER_WORK_SLOTS_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"

namespace aethergraph {

// Bounds the daemon's work: a call's thread computes only while it holds a
// slot, and waits for one in a bounded queue. Clients take turns, however many
// calls each has waiting. Thread-safe.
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

  // When the queue is full, RESOURCE_EXHAUSTED goes to the newest call of the
  // client that has the most there.
  absl::StatusOr<Slot> Acquire(std::string_view client, Cancelled cancelled);

  size_t queued() const;

 private:
  enum class Outcome : uint8_t { kNone, kGranted, kRefused };

  struct Waiter {
    std::condition_variable wake;
    Outcome outcome = Outcome::kNone;
  };

  struct Line {
    std::string client;
    std::list<Waiter*> waiters;  // Never empty.
  };
  using Place = std::list<Line>::iterator;

  // Wakes the waiter, and drops its line if no one else is in it.
  void Dismiss(Place line, Waiter& waiter, Outcome outcome);
  void Free();

  mutable std::mutex mutex_;
  size_t free_;  // Zero whenever anyone waits.
  const size_t queue_length_;
  size_t queued_ = 0;
  std::list<Line> lines_;  // The first has the next turn.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_WORK_SLOTS_H_
