#include "engine/memory/arena.h"

#include <map>
#include <vector>

#include "engine/base/random.h"
#include "tests/support/testing.h"

namespace aethergraph {
namespace {

// Keeps an array of slots, each of which holds the epoch that wrote it, and a
// copy of the array for each reader.
class ArenaTest : public testing::Test {
 protected:
  struct Slot {
    Handle handle = kNull;
    uint64_t written = 0;
  };

  // Replaces a tenth of the slots, in a new epoch.
  void Write() {
    ++epoch_;
    for (size_t i = 0; i < newest_.size() / 10; ++i) {
      Slot& slot = newest_[random_.Below(newest_.size())];
      arena_.Retire(slot.handle);
      slot = {arena_.Allocate(), epoch_};
      arena_.At<uint64_t>(slot.handle) = epoch_;
    }
    std::vector<uint64_t> pinned;
    pinned.reserve(readers_.size() + 1);
    for (const auto& [epoch, slots] : readers_) pinned.push_back(epoch);
    pinned.push_back(epoch_);
    const uint64_t oldest = pinned.front();
    if (!lists_pins_) pinned.clear();
    arena_.Advance(epoch_, oldest, pinned);
  }

  void Pin() { readers_[epoch_] = newest_; }

  void Unpin(uint64_t epoch) {
    for (const auto& [handle, written] : readers_.at(epoch)) {
      ASSERT_EQ(arena_.At<uint64_t>(handle), written) << "epoch " << epoch;
    }
    readers_.erase(epoch);
  }

  void ComeAndGoAtRandom() {
    for (int step = 0; step < 300; ++step) {
      Write();
      if (random_.Below(4) == 0) Pin();
      if (random_.Below(16) < readers_.size()) {
        const int reader = static_cast<int>(random_.Below(readers_.size()));
        Unpin(std::next(readers_.begin(), reader)->first);
      }
    }
    while (!readers_.empty()) Unpin(readers_.begin()->first);
  }

  Arena arena_;
  Random random_{1};
  bool lists_pins_ = true;
  uint64_t epoch_ = 0;
  std::vector<Slot> newest_ = std::vector<Slot>(20'000);  // Under one page.
  std::map<uint64_t, std::vector<Slot>> readers_;
};

TEST_F(ArenaTest, ReadersKeepTheirSlots) { ComeAndGoAtRandom(); }

TEST_F(ArenaTest, ReadersKeepTheirSlotsIfOnlyTheOldestIsKnown) {
  lists_pins_ = false;
  ComeAndGoAtRandom();
}

TEST_F(ArenaTest, ALongReaderHoldsOnlyThePagesThatItCanSee) {
  Write();
  Pin();
  // Brief readers overlap, as a loader's do.
  for (int step = 0; step < 500; ++step) {
    Write();
    Pin();
    if (step > 0) Unpin(epoch_ - 1);
  }
  EXPECT_EQ(arena_.bytes(), 2 * kHugePage);  // It has handed out 30 pages.
  Unpin(1);
}

TEST_F(ArenaTest, SlotsAreReusedOnceTheirReaderHasGone) {
  for (int round = 0; round < 10; ++round) {
    Write();
    Pin();
    for (int step = 0; step < 10; ++step) Write();
    Unpin(readers_.begin()->first);
  }
  EXPECT_EQ(arena_.bytes(), 2 * kHugePage);
}

}  // namespace
}  // namespace aethergraph
