#include "server/work_slots.h"

#include <algorithm>

#include "engine/base/status.h"

namespace aethergraph {

absl::StatusOr<WorkSlots::Slot> WorkSlots::Acquire(std::string_view client,
                                                   Cancelled cancelled) {
  std::unique_lock lock(mutex_);
  if (free_ > 0) {
    --free_;
    return Slot(this);
  }
  auto line = std::ranges::find(lines_, client, &Line::client);
  if (line == lines_.end()) line = lines_.emplace(line, std::string(client));
  Waiter waiter;
  line->waiters.push_back(&waiter);
  if (++queued_ > queue_length_) {
    const auto length = [](const Line& one) { return one.waiters.size(); };
    auto longest = std::ranges::max_element(lines_, {}, length);
    if (length(*longest) == length(*line)) longest = line;
    Dismiss(longest, *longest->waiters.back(), Outcome::kRefused);
  }
  while (!waiter.wake.wait_for(lock, kCancelPollInterval, [&] {
    return waiter.outcome != Outcome::kNone;
  })) {
    if (absl::Status status = CheckCancelled(cancelled); !status.ok()) {
      Dismiss(line, waiter, Outcome::kRefused);
      return status;
    }
  }
  if (waiter.outcome == Outcome::kGranted) return Slot(this);
  return OverLimit("the daemon is busy: its queue of ", queue_length_,
                   " calls is full");
}

size_t WorkSlots::queued() const {
  const std::scoped_lock lock(mutex_);
  return queued_;
}

void WorkSlots::Dismiss(Place line, Waiter& waiter, Outcome outcome) {
  waiter.outcome = outcome;
  waiter.wake.notify_one();
  --queued_;
  line->waiters.remove(&waiter);
  if (line->waiters.empty()) lines_.erase(line);
}

void WorkSlots::Free() {
  const std::scoped_lock lock(mutex_);
  if (lines_.empty()) {
    ++free_;
    return;
  }
  const auto line = lines_.begin();
  lines_.splice(lines_.end(), lines_, line);
  Dismiss(line, *line->waiters.front(), Outcome::kGranted);
}

}  // namespace aethergraph
