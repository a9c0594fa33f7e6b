#include "xdp/socket_receiver.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

constexpr size_t kBatch = os::kMostDatagrams;
constexpr size_t kSlotBytes = size_t{64} << 10;  // Holds any datagram.
constexpr size_t kSmallFrameBytes = 128;

// A datagram's size is unknown until it is read, so each lands in a slot and is
// then packed into the slab, which is used in a circle.
class SocketReceiver final : public Receiver {
 public:
  SocketReceiver(UdpSocket socket, Buffer slots, Buffer slab)
      : Receiver(slab.size() / kSmallFrameBytes),
        socket_(std::move(socket)),
        slots_(std::move(slots)),
        slab_(std::move(slab)) {}

  size_t Poll() override {
    pollfd readable = {socket_.descriptor.get(), POLLIN, 0};
    if (poll(&readable, 1, kWaitMilliseconds) <= 0) return 0;
    ring().Reclaim([&](Frame frame) {
      tail_ = frame.payload.data() + frame.payload.size() - slab_.data();
    });
    // Going on round the circle would in time make the whole slab resident.
    if (ring().lent() == 0) head_ = tail_ = 0;
    const size_t wanted = std::min({kBatch, ring().room(), SlotsOfRoom()});
    if (wanted == 0) {
      poll(nullptr, 0, 1);
      return 0;
    }
    std::array<iovec, kBatch> slots;
    for (size_t i = 0; i < wanted; ++i) {
      slots[i] = {slots_.data() + i * kSlotBytes, kSlotBytes};
    }
    const size_t count =
        os::ReceiveDatagrams(socket_.descriptor, {slots.data(), wanted});
    const auto now = std::chrono::steady_clock::now();
    for (size_t i = 0; i < count; ++i) {
      const size_t size = slots[i].iov_len;
      if (head_ + size > slab_.size()) head_ = 0;
      std::memcpy(slab_.data() + head_, slots[i].iov_base, size);
      ring().Push({{slab_.data() + head_, size}, now});
      head_ += size;
    }
    return count;
  }

  uint64_t Dropped() override {
    if (const auto count = os::DroppedDatagrams(socket_.descriptor)) {
      // The kernel's count wraps around.
      dropped_ += *count - static_cast<uint32_t>(dropped_);
    }
    return dropped_;
  }

 private:
  // Returns how many slots fit in the free part of the slab, less one for the
  // end that a frame may have to skip. The head therefore meets the tail only
  // when no bytes are lent.
  size_t SlotsOfRoom() const {
    const size_t free =
        head_ >= tail_ ? slab_.size() - (head_ - tail_) : tail_ - head_;
    return std::max<size_t>(free / kSlotBytes, 1) - 1;
  }

  const UdpSocket socket_;
  const Buffer slots_;
  const Buffer slab_;
  size_t head_ = 0;  // Where the next frame goes.
  size_t tail_ = 0;  // Where the last reclaimed frame ended.
  uint64_t dropped_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Receiver>> ReceiveFrom(UdpSocket socket,
                                                      size_t buffer_bytes) {
  // The socket's buffer covers the time that the polling thread waits for a
  // core. The kernel grants no more than net.core.rmem_max.
  const int bytes = static_cast<int>(std::min(buffer_bytes, size_t{64} << 20));
  setsockopt(socket.descriptor.get(), SOL_SOCKET, SO_RCVBUF, &bytes,
             sizeof(bytes));
  AG_ASSIGN_OR_RETURN(Buffer slots, Allocate(kBatch * kSlotBytes));
  AG_ASSIGN_OR_RETURN(Buffer slab, Allocate(buffer_bytes));
  return std::make_unique<SocketReceiver>(std::move(socket), std::move(slots),
                                          std::move(slab));
}

}  // namespace aethergraph
