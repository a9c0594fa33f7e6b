#include "server/work_slots.h"

#include <atomic>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(WorkSlotsTest, AFullQueueRefusesAndACancelledWaiterLeavesIt) {
  WorkSlots slots(1, 1);
  WorkSlots::Slot held = Must(slots.Acquire("a", NeverCancelled));
  std::atomic<bool> waiting = false;
  std::jthread waiter([&](const std::stop_token& stop) {
    EXPECT_THAT(slots.Acquire(
                    "a", [&] { return waiting = true, stop.stop_requested(); }),
                Fails(StatusCode::kCancelled));
  });
  while (!waiting) std::this_thread::yield();
  EXPECT_THAT(slots.Acquire("a", NeverCancelled),
              Fails(StatusCode::kResourceExhausted, "busy"));
  waiter = {};
  held.reset();
  EXPECT_OK(slots.Acquire("a", NeverCancelled));
}

TEST(WorkSlotsTest, NoMoreWorkAtOnceThanThereAreSlots) {
  WorkSlots slots(2, 8);
  std::atomic<int> working = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 300; ++i) {
        const WorkSlots::Slot slot = Must(slots.Acquire("a", NeverCancelled));
        EXPECT_LE(++working, 2);
        std::this_thread::yield();
        --working;
      }
    });
  }
}

// Queues calls in order behind a slot that is held, and tells how each ended.
// Each letter is a connection, and those in `sharing` have the same token.
std::string Outcomes(size_t queue_length, std::string_view clients,
                     std::string_view sharing = "") {
  WorkSlots slots(1, queue_length);
  WorkSlots::Slot held = Must(slots.Acquire("", NeverCancelled));
  std::mutex mutex;
  std::string outcomes;
  std::atomic<size_t> refused = 0;
  std::vector<std::jthread> calls;
  for (const char client : clients) {
    calls.emplace_back([&, client] {
      const Caller caller(std::string(1, client),
                          sharing.contains(client) ? "token" : "");
      const auto slot = slots.Acquire(caller, NeverCancelled);
      const std::scoped_lock lock(mutex);
      outcomes += slot.ok() ? client : absl::ascii_toupper(client);
      if (!slot.ok()) ++refused;
    });
    while (slots.queued() + refused < calls.size()) std::this_thread::yield();
  }
  held.reset();
  calls.clear();
  return outcomes;
}

TEST(WorkSlotsTest, ClientsTakeTurns) {
  EXPECT_EQ(Outcomes(8, "aaaabbc"), "abcabaa");
}

TEST(WorkSlotsTest, TheConnectionsOfOneTokenShareItsTurns) {
  EXPECT_EQ(Outcomes(8, "abczzz", "abc"), "azbzcz");
  EXPECT_EQ(Outcomes(8, "aaaabb", "ab"), "aababa");
  EXPECT_EQ(Outcomes(4, "aaaab", "ab"), "Aaaba");
}

TEST(WorkSlotsTest, AFullQueueRefusesTheClientThatHasMostInIt) {
  EXPECT_EQ(Outcomes(4, "aaaaabbb"), "AAABabab");
  EXPECT_EQ(Outcomes(0, "ab"), "AB");
}

}  // namespace
}  // namespace aethergraph
