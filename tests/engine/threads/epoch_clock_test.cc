#include "engine/threads/epoch_clock.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <latch>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace aethergraph {
namespace {

// The test's own atomics are relaxed, so that only the clock orders the threads
// and ThreadSanitizer reports any ordering that the clock lacks.
constexpr auto kRelaxed = std::memory_order_relaxed;

// A published value, which keeps a flag set for as long as it exists.
struct Value {
  Value(uint64_t epoch, std::atomic<bool>& alive) : epoch(epoch), alive(alive) {
    alive.store(true, kRelaxed);
  }
  Value(const Value&) = delete;
  ~Value() { alive.store(false, kRelaxed); }

  const uint64_t epoch;
  std::atomic<bool>& alive;
};

using Pinned = EpochClock<Value>::Pinned;
using Epochs = std::vector<uint64_t>;

class EpochClockTest : public testing::Test {
 protected:
  static constexpr uint64_t kEpochs = 10'000;

  void Publish(uint64_t epoch) {
    clock_.Publish(epoch, std::make_unique<const Value>(epoch, alive_[epoch]));
  }

  uint64_t Oldest() const {
    return clock_.Oldest([](const Value&) { return true; });
  }

  // Returns the epochs whose values exist.
  Epochs Alive() const {
    Epochs epochs;
    for (uint64_t epoch = 0; epoch < kEpochs; ++epoch) {
      if (alive_[epoch].load(kRelaxed)) epochs.push_back(epoch);
    }
    return epochs;
  }

  std::vector<std::atomic<bool>> alive_ =
      std::vector<std::atomic<bool>>(kEpochs);
  EpochClock<Value> clock_;
};

TEST_F(EpochClockTest, KeepsOnlyPinnedValuesAndTheNewest) {
  Publish(0);
  Publish(1);
  auto first = std::make_unique<Pinned>(clock_.Pin());
  auto copy = std::make_unique<Pinned>(*first);
  Publish(2);
  Publish(3);
  EXPECT_EQ(Alive(), (Epochs{1, 3}));
  EXPECT_EQ(clock_.Pin()->epoch, 3);

  first.reset();
  Publish(4);
  EXPECT_EQ(Alive(), (Epochs{1, 4}));
  EXPECT_EQ((*copy)->epoch, 1);
  EXPECT_EQ(Oldest(), 1);

  copy.reset();
  Publish(5);
  EXPECT_EQ(Alive(), Epochs{5});
  EXPECT_EQ(Oldest(), 5);
}

TEST_F(EpochClockTest, SkipsValuesThatDoNotMatter) {
  Publish(0);
  const Pinned ignored = clock_.Pin();
  Publish(1);
  const Pinned counted = clock_.Pin();
  Publish(2);
  Publish(3);
  const auto matters = [](const Value& value) { return value.epoch > 0; };
  EXPECT_EQ(Oldest(), 0);
  EXPECT_EQ(clock_.Oldest(matters), 1);
  EXPECT_EQ(clock_.Readable(matters), (Epochs{1, 3}));
}

TEST_F(EpochClockTest, PinsHoldWhileTheWriterPublishes) {
  constexpr int kReaders = 3;
  std::atomic<uint64_t> oldest = 0;  // The writer's last result of Oldest.
  std::latch started(kReaders + 1);

  // Checks a pin that was taken at `epoch`.
  const auto check = [&](const Pinned& pinned, uint64_t epoch) {
    ASSERT_TRUE(alive_[epoch].load(kRelaxed)) << epoch;
    ASSERT_EQ(pinned->epoch, epoch);
    ASSERT_LE(oldest.load(kRelaxed), epoch);
  };
  // Holds one pin for a while, and meanwhile takes and drops many others.
  const auto read = [&](const std::stop_token& stop) {
    started.arrive_and_wait();
    uint64_t latest = 0;
    do {
      const Pinned held = clock_.Pin();
      const uint64_t held_epoch = held->epoch;
      for (int i = 0; i < 100; ++i) {
        const Pinned brief = clock_.Pin();
        ASSERT_GE(brief->epoch, std::max(latest, held_epoch));
        latest = brief->epoch;
        check(brief, latest);
      }
      check(held, held_epoch);
    } while (!stop.stop_requested() && !HasFailure());
  };

  Publish(0);
  std::vector<std::jthread> readers(kReaders);
  for (std::jthread& reader : readers) reader = std::jthread(read);
  started.arrive_and_wait();
  for (uint64_t epoch = 1; epoch < kEpochs - 1; ++epoch) {
    Publish(epoch);
    oldest.store(Oldest(), kRelaxed);
    // Waking up preempts a reader, at times in the middle of Pin. Without this,
    // a machine with few cores would seldom test that race.
    if (epoch % 20 == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
  readers.clear();

  Publish(kEpochs - 1);
  EXPECT_EQ(Alive(), Epochs{kEpochs - 1});
  EXPECT_EQ(Oldest(), kEpochs - 1);
}

}  // namespace
}  // namespace aethergraph
