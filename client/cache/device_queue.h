// Keeps cached rows on a device that this library does not touch, such as a GPU
// under PyTorch. It queues each movement of rows as a Step, in the order in
// which the cache decided on them, and whoever owns the device carries them
// out.
//
// A batch then lacks the cached rows. Its attribute "x" has only the rows that
// were fetched, and the int64 array "cached/x" has a ticket, followed by the
// positions of those rows. To complete the attribute, carry out the steps that
// TakeStepsFor(ticket) returns, take the result of the ticket's kRead, and put
// the fetched rows in their places.
//
// Thread-safe, but the caller must carry out the steps of one call before those
// of the next.

#ifndef AETHERGRAPH_CLIENT_CACHE_DEVICE_QUEUE_H_
#define AETHERGRAPH_CLIENT_CACHE_DEVICE_QUEUE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "client/cache/cache_memory.h"
#include "engine/base/mutex.h"

namespace aethergraph {

inline constexpr std::string_view kCachedPrefix = "cached/";

class DeviceQueue final : public CacheMemory {
 public:
  struct Step {
    enum class Action : uint8_t {
      kResize,  // The table gets `number` slots, and keeps those that remain.
      kWrite,   // Row i of `rows` goes to slot `slots[i]`.
      kRead,    // The rows in `slots` are the result for the ticket `number`.
    };

    Action action;
    uint64_t table;
    size_t row_bytes;
    uint64_t number = 0;
    Array slots = {};  // Of int32.
    Array rows = {};   // Of bytes.
    // For kRead, this expires when the batch that has the ticket is dropped.
    std::weak_ptr<const void> reader = {};
  };

  std::unique_ptr<Slots> NewSlots(size_t row_bytes, BlockPool& pool) override;

  // Removes the ticket's kRead from the queue, with all that must come first.
  // That includes another batch's kRead if a later step could spoil it. So the
  // result is empty if an earlier call has returned the ticket's kRead.
  std::vector<Step> TakeStepsFor(uint64_t ticket);

 private:
  class QueuedDelivery;
  class QueuedSlots;

  void Push(Step step);

  std::atomic<uint64_t> next_number_ = 0;  // For tables and tickets.
  Mutex mutex_;
  std::vector<Step> steps_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_CACHE_DEVICE_QUEUE_H_
