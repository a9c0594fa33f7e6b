#ifndef AETHERGRAPH_XDP_XDP_RECEIVER_H_
#define AETHERGRAPH_XDP_XDP_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "xdp/filter.h"
#include "xdp/interface.h"
#include "xdp/libxdp.h"
#include "xdp/receiver.h"

namespace aethergraph {

// The AF_XDP socket of one queue. Each frame of its memory is in one place: the
// fill ring, the kernel, the receive ring, or our ring. Every ring can hold
// them all, so passing one on never fails.
class XdpReceiver final : public Receiver {
 public:
  struct Options {
    size_t buffer_bytes = 0;  // Rounded down to a power of two.
    bool busy_poll = false;
  };

  static absl::StatusOr<std::unique_ptr<XdpReceiver>> Open(
      const Interface& interface, uint32_t queue, const Filter& filter,
      const Options& options);
  ~XdpReceiver() override;

  size_t Poll() override;
  uint64_t Dropped() override;

  bool zero_copy() const;

 private:
  XdpReceiver(const LibXdp& lib, Buffer frames, bool busy_poll);

  absl::Status Bind(const Interface& interface, uint32_t queue, bool native);
  absl::Status PreferBusyPolling() const;
  void Fill(uint64_t address);

  const LibXdp& lib_;
  const Buffer frames_;
  const bool busy_poll_;
  // The library keeps pointers to the rings.
  LibXdp::Ring fill_ = {};
  LibXdp::Ring completion_ = {};
  LibXdp::Ring received_ = {};
  LibXdp::Umem* umem_ = nullptr;
  LibXdp::Socket* socket_ = nullptr;
  int fd_ = -1;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_XDP_XDP_RECEIVER_H_
