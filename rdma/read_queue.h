#ifndef AETHERGRAPH_RDMA_READ_QUEUE_H_
#define AETHERGRAPH_RDMA_READ_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/base/cancel.h"

namespace aethergraph {

// The location of a slot in the daemon's memory.
struct RemoteSlot {
  uint64_t address;
  uint32_t key;  // The remote key (rkey) of the region that holds it.
};

// Reads slots from the daemon's memory, in the order that they are posted. The
// reads of one Post are a chain. Only one thread may use it at a time.
class ReadQueue {
 public:
  static constexpr size_t kChainsInFlight = 2;  // At most.

  virtual ~ReadQueue() = default;

  // The most slots that one Post takes.
  virtual size_t max_chain_length() const = 0;

  // Starts to read `bytes` from each slot into consecutive places in `out`.
  // `key` is the local key (lkey) of the registration of `out`.
  virtual absl::Status Post(std::span<const RemoteSlot> slots, size_t bytes,
                            std::byte* out, uint32_t key) = 0;

  // Waits for the oldest chain in flight. Returns UNAVAILABLE if a read failed.
  virtual absl::Status Await(Cancelled cancelled) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_READ_QUEUE_H_
