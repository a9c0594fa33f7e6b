#include "server/work_slots.h"

#include <atomic>
#include <thread>
#include <vector>

#include "tests/support/testing.h"

namespace aethergraph {
namespace {

TEST(WorkSlotsTest, AFullQueueRefusesAndACancelledWaiterLeavesIt) {
  WorkSlots slots(1, 1);
  WorkSlots::Slot held = Must(slots.Acquire(NeverCancelled));
  std::atomic<bool> waiting = false;
  std::jthread waiter([&](const std::stop_token& stop) {
    EXPECT_THAT(
        slots.Acquire([&] { return waiting = true, stop.stop_requested(); }),
        Fails(StatusCode::kCancelled));
  });
  while (!waiting) std::this_thread::yield();
  EXPECT_THAT(slots.Acquire(NeverCancelled),
              Fails(StatusCode::kResourceExhausted, "busy"));
  waiter = {};
  held.reset();
  EXPECT_OK(slots.Acquire(NeverCancelled));
}

TEST(WorkSlotsTest, NoMoreWorkAtOnceThanThereAreSlots) {
  WorkSlots slots(2, 8);
  std::atomic<int> working = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 300; ++i) {
        const WorkSlots::Slot slot = Must(slots.Acquire(NeverCancelled));
        EXPECT_LE(++working, 2);
        std::this_thread::yield();
        --working;
      }
    });
  }
}

}  // namespace
}  // namespace aethergraph
