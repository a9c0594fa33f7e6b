#ifndef AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/os/process.h"
#include "xdp/datagram.h"
#include "xdp/udp_socket.h"

namespace aethergraph {

struct SenderOptions {
  DatagramKey key = {};
  // The largest IP packet: by default that of the route, up to 1,500 bytes.
  std::optional<size_t> mtu = std::nullopt;
  std::optional<double> rate = std::nullopt;  // The most events a second.
};

// Sends events to a daemon's --udp or --xdp port. Nothing is acknowledged, so
// success says only that they have left. Thread-safe.
class EventSender {
 public:
  struct Stats {
    uint64_t datagrams = 0;
    uint64_t events = 0;
    uint64_t refusals = 0;  // Reports that nothing listens at the address.
  };

  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<EventSender>> Connect(
      std::string_view address, const SenderOptions& options = {});

  // Flushes, without waiting for the rate.
  ~EventSender();

  // Sends each datagram that the events fill, and keeps the rest for the next.
  absl::Status Send(const Events& events, Cancelled cancelled = NeverCancelled);
  absl::Status Flush(Cancelled cancelled = NeverCancelled);

  absl::StatusOr<Stats> stats();

 private:
  using Clock = std::chrono::steady_clock;

  EventSender(UdpSocket socket, const SenderOptions& options, size_t mtu);

  absl::StatusOr<std::unique_lock<std::mutex>> Lock();
  absl::Status TransmitWhenDue(std::unique_lock<std::mutex>& lock,
                               Cancelled cancelled);
  absl::Status Transmit();

  const HomeProcess home_;
  const UdpSocket socket_;
  const std::optional<double> rate_;

  std::mutex mutex_;  // Guards all below.
  DatagramWriter writer_;
  DatagramHeader header_;  // Of the datagram being filled.
  Clock::time_point due_;  // When it may leave.
  Stats stats_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_
