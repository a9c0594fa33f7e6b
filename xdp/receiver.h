#ifndef AETHERGRAPH_XDP_RECEIVER_H_
#define AETHERGRAPH_XDP_RECEIVER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include "xdp/shared_memory_ring.h"

namespace aethergraph {

struct Frame {
  // The payload of a UDP datagram, in the memory of the receiver that got it.
  std::span<const std::byte> payload;
  std::chrono::steady_clock::time_point arrival;
};

// One queue of datagrams. One thread polls it, and another reads its ring.
// While that one lags and the receiver's memory is full, the kernel drops.
class Receiver {
 public:
  static constexpr int kWaitMilliseconds = 50;

  explicit Receiver(size_t frames) : ring_(frames) {}
  virtual ~Receiver() = default;

  // Takes back released frames, waits a little for new ones, and pushes them.
  // Returns how many.
  virtual size_t Poll() = 0;

  // Returns how many datagrams have been dropped for lack of room. Only the
  // polling thread may call it.
  virtual uint64_t Dropped() = 0;

  SharedMemoryRing<Frame>& ring() { return ring_; }

 private:
  SharedMemoryRing<Frame> ring_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_RECEIVER_H_
