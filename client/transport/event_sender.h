#ifndef AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/base/mutex.h"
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

  absl::Status CheckSameProcess() const;
  absl::Status TransmitWhenDue(Cancelled cancelled) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Transmit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const HomeProcess home_;
  const UdpSocket socket_;
  const std::optional<double> rate_;

  Mutex mutex_;
  DatagramWriter writer_ ABSL_GUARDED_BY(mutex_);
  // The header of the datagram that is being filled, and when it may leave.
  DatagramHeader header_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point due_ ABSL_GUARDED_BY(mutex_);
  Stats stats_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_EVENT_SENDER_H_
