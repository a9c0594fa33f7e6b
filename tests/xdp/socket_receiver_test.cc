#include "xdp/socket_receiver.h"

#include <sys/socket.h>

#include <thread>

#include "engine/base/random.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

std::vector<std::byte> Payload(uint64_t number) {
  Random random(number);
  const size_t size = random.Below(number % 3 == 0 ? 60'000 : 100);
  return std::vector<std::byte>(size, static_cast<std::byte>(number));
}

// The reader stays as far behind as the receiver's memory allows.
TEST(SocketReceiverTest, FramesStayWholeUntilTheyAreReleased) {
  constexpr uint64_t kCount = 2000;
  UdpSocket bound = Must(UdpSocket::Bind({"127.0.0.1"}));
  const UdpSocket sender = Must(UdpSocket::Connect(bound.endpoint));
  const auto receiver = Must(ReceiveFrom(std::move(bound), 1 << 20));
  std::atomic<bool> stuck = false;
  const std::jthread poller([&] {
    for (uint64_t number = 0; number < kCount; ++number) {
      const std::vector<std::byte> payload = Payload(number);
      CHECK_GE(send(sender.descriptor.get(), payload.data(), payload.size(), 0),
               0);
      while (receiver->Poll() == 0) stuck = true;
    }
    EXPECT_EQ(receiver->Dropped(), 0);
  });
  SharedMemoryRing<Frame>& ring = receiver->ring();
  for (uint64_t number = 0; number < kCount; ++number) {
    while (ring.waiting() == 0 ||
           (number % 10 == 0 && number + ring.waiting() < kCount &&
            !stuck.exchange(false))) {
      std::this_thread::yield();
    }
    EXPECT_TRUE(std::ranges::equal(ring.Front().payload, Payload(number)))
        << number;
    ring.Release();
  }
}

TEST(SocketReceiverTest, AReaderThatKeepsUpTouchesNoMoreMemory) {
  UdpSocket bound = Must(UdpSocket::Bind({"127.0.0.1"}));
  const UdpSocket sender = Must(UdpSocket::Connect(bound.endpoint));
  const auto receiver = Must(ReceiveFrom(std::move(bound), 1 << 20));
  const auto pass_one = [&] {
    CHECK_EQ(send(sender.descriptor.get(), "event", 5, 0), 5);
    while (receiver->Poll() == 0) std::this_thread::yield();
    const std::byte* const place = receiver->ring().Front().payload.data();
    receiver->ring().Release();
    return place;
  };
  const std::byte* const first = pass_one();
  EXPECT_EQ(pass_one(), first);
}

}  // namespace
}  // namespace aethergraph
