#include "xdp/xdp_receiver.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr int kBatch = 256;

// The filter vouches that the headers are there, but not for what they say.
std::span<const std::byte> PayloadOf(std::span<const std::byte> packet) {
  ether_header ether;
  std::memcpy(&ether, packet.data(), sizeof(ether));
  packet =
      packet.subspan(sizeof(ether) + (ntohs(ether.ether_type) == ETHERTYPE_IP
                                          ? sizeof(iphdr)
                                          : sizeof(ip6_hdr)));
  udphdr udp;
  std::memcpy(&udp, packet.data(), sizeof(udp));
  return packet
      .first(std::clamp<size_t>(ntohs(udp.len), sizeof(udp), packet.size()))
      .subspan(sizeof(udp));
}

template <class T>
T Option(int fd, int name) {
  T value = {};
  socklen_t size = sizeof(value);
  getsockopt(fd, SOL_XDP, name, &value, &size);
  return value;
}

}  // namespace

absl::StatusOr<std::unique_ptr<XdpReceiver>> XdpReceiver::Open(
    const Interface& interface, uint32_t queue, const Filter& filter,
    const Options& options) {
  AG_ASSIGN_OR_RETURN(const LibXdp* lib, LoadOnce<LibXdp>());
  AG_ASSIGN_OR_RETURN(const Buffer frames,
                      Allocate(std::bit_floor(options.buffer_bytes)));
  // The kernel frees a queue, and its locked memory, a little after the socket
  // has closed, so a daemon that restarts at once has to wait.
  constexpr int kTries = 60;
  for (int tries = 1;; ++tries) {
    auto receiver =
        absl::WrapUnique(new XdpReceiver(*lib, frames, options.busy_poll));
    const absl::Status status =
        receiver->Bind(interface, queue, filter.native());
    if (status.ok()) {
      AG_RETURN_IF_ERROR(filter.Redirect(queue, receiver->fd_));
      return receiver;
    }
    if (!absl::IsUnavailable(status) || tries == kTries) {
      return At(absl::StrCat("queue ", queue, " of ", interface.name), status);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

XdpReceiver::XdpReceiver(const LibXdp& lib, Buffer frames, bool busy_poll)
    : Receiver(frames.size() / kXdpFrameBytes),
      lib_(lib),
      frames_(std::move(frames)),
      busy_poll_(busy_poll) {}

XdpReceiver::~XdpReceiver() {
  if (socket_ != nullptr) lib_.xsk_socket__delete(socket_);
  if (umem_ != nullptr) lib_.xsk_umem__delete(umem_);
}

absl::Status XdpReceiver::Bind(const Interface& interface, uint32_t queue,
                               bool native) {
  const auto count = static_cast<uint32_t>(frames_.size() / kXdpFrameBytes);
  const LibXdp::UmemConfig layout = {
      .fill_size = count, .comp_size = 1, .frame_size = kXdpFrameBytes};
  int error = -lib_.xsk_umem__create(&umem_, frames_.data(), frames_.size(),
                                     &fill_, &completion_, &layout);
  if (error == ENOBUFS) {
    return absl::UnavailableError(absl::StrCat(
        "cannot lock ", frames_.size() >> 20,
        " MiB more: grant CAP_IPC_LOCK, raise the memlock limit, or lower "
        "--ingest-buffer"));
  }
  if (error != 0) return absl::ErrnoToStatus(error, "cannot set up AF_XDP");
  // Without XDP_COPY, the kernel takes zero-copy if the driver has it.
  const int mode = native && interface.fits_frames() ? 0 : XDP_COPY;
  const LibXdp::SocketConfig config = {
      .rx_size = count,
      .libxdp_flags = LibXdp::kInhibitProgramLoad,
      .bind_flags = static_cast<uint16_t>(XDP_USE_NEED_WAKEUP | mode)};
  error = -lib_.xsk_socket__create(&socket_, interface.name.c_str(), queue,
                                   umem_, &received_, nullptr, &config);
  if (error == EBUSY) return absl::UnavailableError("another socket has it");
  if (error != 0) return absl::ErrnoToStatus(error, "cannot bind to it");
  fd_ = lib_.xsk_socket__fd(socket_);
  for (uint64_t frame = 0; frame < count; ++frame) Fill(frame * kXdpFrameBytes);
  return busy_poll_ ? PreferBusyPolling() : absl::OkStatus();
}

absl::Status XdpReceiver::PreferBusyPolling() const {
  constexpr int kMicroseconds = 20;
  for (const auto& [name, value] : {std::pair(SO_PREFER_BUSY_POLL, 1),
                                    {SO_BUSY_POLL, kMicroseconds},
                                    {SO_BUSY_POLL_BUDGET, kBatch}}) {
    if (setsockopt(fd_, SOL_SOCKET, name, &value, sizeof(value)) != 0) {
      return SystemError("cannot busy-poll, which takes Linux 5.11 or later");
    }
  }
  return absl::OkStatus();
}

void XdpReceiver::Fill(uint64_t address) {
  uint32_t index = 0;
  // The kernel may show a packet just before it shows its entry as consumed.
  while (lib_.xsk_ring_prod__reserve(&fill_, 1, &index) == 0) {
    std::this_thread::yield();
  }
  *lib_.xsk_ring_prod__fill_addr(&fill_, index) =
      address / kXdpFrameBytes * kXdpFrameBytes;
  lib_.xsk_ring_prod__submit(&fill_, 1);
}

size_t XdpReceiver::Poll() {
  // An empty payload may lie at the very end of its frame.
  ring().Reclaim(
      [&](Frame frame) { Fill(frame.payload.data() - frames_.data() - 1); });
  // Either call also wakes a driver that has run out of frames.
  if (busy_poll_) {
    recvfrom(fd_, nullptr, 0, MSG_DONTWAIT, nullptr, nullptr);
  } else {
    pollfd readable = {fd_, POLLIN, 0};
    poll(&readable, 1, ring().lent() > ring().room() ? 1 : kWaitMilliseconds);
  }
  uint32_t first = 0;
  const uint32_t count = lib_.xsk_ring_cons__peek(&received_, kBatch, &first);
  const auto now = std::chrono::steady_clock::now();
  for (uint32_t i = 0; i < count; ++i) {
    const xdp_desc& packet =
        *lib_.xsk_ring_cons__rx_desc(&received_, first + i);
    ring().Push(
        {PayloadOf(frames_.bytes().subspan(packet.addr, packet.len)), now});
  }
  lib_.xsk_ring_cons__release(&received_, count);
  return count;
}

uint64_t XdpReceiver::Dropped() {
  const auto statistics = Option<xdp_statistics>(fd_, XDP_STATISTICS);
  return statistics.rx_dropped + statistics.rx_ring_full;
}

bool XdpReceiver::zero_copy() const {
  return (Option<xdp_options>(fd_, XDP_OPTIONS).flags & XDP_OPTIONS_ZEROCOPY) !=
         0;
}

}  // namespace aethergraph
