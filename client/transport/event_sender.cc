#include "client/transport/event_sender.h"

#include <sys/socket.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/time/clock.h"
#include "engine/base/random.h"
#include "engine/base/status.h"
#include "engine/os/system.h"

namespace aethergraph {
namespace {

constexpr size_t kMinMtu = 576;
constexpr size_t kEthernetMtu = 1500;
constexpr double kMinRate = 0.001;

// A sender that has fallen behind its rate may catch up by this much.
constexpr std::chrono::milliseconds kBurst{10};

}  // namespace

absl::StatusOr<std::unique_ptr<EventSender>> EventSender::Connect(
    std::string_view address, const SenderOptions& options) {
  if (options.mtu && *options.mtu < kMinMtu) {
    return Invalid("mtu must be at least ", kMinMtu, ", not ", *options.mtu);
  }
  if (options.rate && !(*options.rate >= kMinRate)) {
    return Invalid("rate must be at least ", kMinRate, ", not ", *options.rate);
  }
  AG_ASSIGN_OR_RETURN(const Endpoint endpoint, Endpoint::Resolve(address));
  AG_ASSIGN_OR_RETURN(UdpSocket socket, UdpSocket::Connect(endpoint));
  const size_t mtu =
      options.mtu.value_or(std::clamp(socket.Mtu(), kMinMtu, kEthernetMtu));
  return absl::WrapUnique(new EventSender(std::move(socket), options, mtu));
}

EventSender::EventSender(UdpSocket socket, const SenderOptions& options,
                         size_t mtu)
    : socket_(std::move(socket)),
      rate_(options.rate),
      writer_(options.key,
              std::min(mtu - socket_.header_bytes(), kMaxDatagramBytes)),
      header_{.sender = Unpredictable()},
      due_(Clock::now()) {}

EventSender::~EventSender() {
  if (!home_.forked() && writer_.events() > 0) Transmit().IgnoreError();
}

absl::Status EventSender::CheckSameProcess() const {
  if (!home_.forked()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a forked child would repeat its parent's sequence numbers: make a new "
      "sender in it");
}

absl::Status EventSender::Send(const Events& events, Cancelled cancelled) {
  AG_RETURN_IF_ERROR(CheckSameProcess());
  MutexLock lock(mutex_);
  AG_RETURN_IF_ERROR(writer_.Check(events));
  for (uint64_t done = 0; done < events.size();) {
    if (writer_.events() == 0) header_.time = absl::Now();
    done += writer_.Add(events, done);
    if (done == events.size()) break;
    lock.unlock();
    AG_RETURN_IF_ERROR(TransmitWhenDue(cancelled));
    lock.lock();
  }
  return absl::OkStatus();
}

absl::Status EventSender::Flush(Cancelled cancelled) {
  AG_RETURN_IF_ERROR(CheckSameProcess());
  return TransmitWhenDue(cancelled);
}

absl::StatusOr<EventSender::Stats> EventSender::stats() {
  AG_RETURN_IF_ERROR(CheckSameProcess());
  const MutexLock lock(mutex_);
  return stats_;
}

// It waits without the lock, because `cancelled` may run a signal handler that
// uses this sender. Whoever does so meanwhile may send the datagram.
absl::Status EventSender::TransmitWhenDue(Cancelled cancelled) {
  MutexLock lock(mutex_);
  while (writer_.events() > 0) {
    const Clock::time_point wake =
        std::min(due_, Clock::now() + kCancelPollInterval);
    lock.unlock();
    std::this_thread::sleep_until(wake);
    AG_RETURN_IF_ERROR(CheckCancelled(cancelled));
    lock.lock();
    if (writer_.events() == 0 || Clock::now() < due_) continue;
    if (rate_) {
      due_ = std::max(due_, Clock::now() - kBurst) +
             std::chrono::round<Clock::duration>(std::chrono::duration<double>(
                 static_cast<double>(writer_.events()) / *rate_));
    }
    return Transmit();
  }
  return absl::OkStatus();
}

absl::Status EventSender::Transmit() {
  const uint64_t events = writer_.events();
  const Encoder datagram = writer_.Finish(header_);
  ++header_.sequence;
  // An error may report on an earlier datagram, in which case this one has not
  // left.
  const auto transmit = [&] {
    return send(socket_.descriptor.get(), datagram.bytes().data(),
                datagram.bytes().size(), 0);
  };
  for (int tries = 3; os::Uninterrupted(transmit) < 0;) {
    if (errno == ECONNREFUSED) {
      ++stats_.refusals;
    } else if (--tries == 0) {
      return SystemError("cannot send to ", socket_.endpoint.ToString());
    }
  }
  ++stats_.datagrams;
  stats_.events += events;
  return absl::OkStatus();
}

}  // namespace aethergraph
