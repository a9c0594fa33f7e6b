#include "server/shared_memory_hub.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "client/transport/shared_region.h"
#include "engine/os/local_socket.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

constexpr size_t kRegionBytes = size_t{1} << 20;
constexpr size_t kBlockBytes = 8192;
constexpr absl::Duration kTimeout = absl::Minutes(1);

class SharedMemoryHubTest : public testing::Test {
 protected:
  SharedMemoryHubTest() {
    offer_.set_socket(hub_->socket_id());
    offer_.set_key(hub_->key());
  }

  absl::StatusOr<std::shared_ptr<SharedRegion>> Attach() const {
    return SharedRegion::Attach(offer_, kTimeout);
  }

  void WaitForSessions(double count) const {
    while (count_.Value() != count) std::this_thread::yield();
  }

  // Plays both ends of a call whose reply is a block filled with `value`.
  Buffer Call(SharedRegion& region, std::byte value) const {
    const v1::SharedMemoryState state = region.OpenCall();
    const std::shared_ptr<SharedMemorySession> session =
        hub_->Find(state.session());
    CHECK(session != nullptr);
    session->Settle(state);
    const Buffer block = Must(session->pool().Allocate(kBlockBytes));
    std::ranges::fill(block.bytes(), value);
    const uint64_t offset =
        session->Lend(state.call(), block).value_or(kRegionBytes);
    Buffer taken = Must(region.Take(offset, kBlockBytes, *overflow_));
    region.CloseCall(state.call());
    return taken;
  }

  prometheus::Gauge count_;
  const std::unique_ptr<SharedMemoryHub> hub_ =
      Must(SharedMemoryHub::Start(kRegionBytes, count_));
  const std::unique_ptr<BlockPool> overflow_ =
      Must(BlockPool::Create(kRegionBytes));
  v1::GetSharedMemoryResponse offer_;
};

TEST_F(SharedMemoryHubTest, CallsShareASessionWhileOtherClientsComeAndGo) {
  const std::shared_ptr<SharedRegion> shared = Must(Attach());
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, value = static_cast<std::byte>(i + 1)] {
      for (int round = 0; round < 100; ++round) {
        const Buffer held = Call(*shared, value);
        // The block outlives its session.
        const Buffer own = Call(*Must(Attach()), ~value);
        Call(*shared, std::byte{0});
        EXPECT_EQ(std::ranges::count(held.bytes(), value), kBlockBytes);
        EXPECT_EQ(std::ranges::count(own.bytes(), ~value), kBlockBytes);
      }
    });
  }
  threads.clear();
  WaitForSessions(1);
}

TEST_F(SharedMemoryHubTest, ACallKeepsItsSessionAfterTheClientHasGone) {
  std::shared_ptr<SharedRegion> region = Must(Attach());
  const uint64_t id = region->OpenCall().session();
  const std::shared_ptr<SharedMemorySession> session = hub_->Find(id);
  region.reset();
  while (hub_->Find(id) != nullptr) std::this_thread::yield();
  const Buffer block = Must(session->pool().Allocate(kBlockBytes));
  std::ranges::fill(block.bytes(), std::byte{1});
  EXPECT_EQ(session->Lend(0, block), 0);
}

TEST_F(SharedMemoryHubTest, AClientPastTheLimitIsToldTheLimit) {
  std::vector<std::shared_ptr<SharedRegion>> regions(
      SharedMemoryHub::kMaxSessions);
  for (auto& region : regions) region = Must(Attach());
  EXPECT_THAT(Attach(), Fails(StatusCode::kUnavailable, "256", "limit"));
  WaitForSessions(SharedMemoryHub::kMaxSessions);
  regions.pop_back();
  WaitForSessions(SharedMemoryHub::kMaxSessions - 1);
  EXPECT_OK(Attach());
}

TEST_F(SharedMemoryHubTest, EveryOtherRefusalNamesItsCause) {
  std::vector<Descriptor> silent(SharedMemoryHub::kMaxSessions + 1);
  for (Descriptor& socket : silent) {
    socket = Must(ConnectLocal(hub_->socket_id(), kTimeout));
  }
  EXPECT_THAT(ReceiveDescriptor(silent.front()),
              Fails(StatusCode::kUnavailable, "too many clients"));
  offer_.set_key(hub_->key() + 1);
  EXPECT_THAT(Attach(), Fails(StatusCode::kUnavailable, "key"));

  prometheus::Gauge count;
  auto huge = Must(SharedMemoryHub::Start(size_t{1} << 50, count));
  offer_.set_socket(huge->socket_id());
  offer_.set_key(huge->key());
  EXPECT_THAT(Attach(), Fails(StatusCode::kUnavailable, "--pool-size"));
  huge.reset();
  EXPECT_THAT(Attach(), Fails(StatusCode::kUnavailable, "network namespace"));
}

}  // namespace
}  // namespace aethergraph
