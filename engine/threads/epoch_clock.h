// Publishes one immutable value for each epoch, and knows the oldest epoch that
// anyone is still reading, behind which memory may be reused.
//
// Any thread may call Pin, which takes no lock and never delays the writer.
// Only the writer calls the rest. Pins must not outlive the clock. Invariants:
// 1. Records are recycled but never freed, so a reader may touch a stale one.
// 2. A reader raises a record's count and then checks that it is the newest;
//    the writer replaces the newest and then checks the count. All four steps
//    are sequentially consistent, so at least one side sees the other.

#ifndef AETHERGRAPH_ENGINE_THREADS_EPOCH_CLOCK_H_
#define AETHERGRAPH_ENGINE_THREADS_EPOCH_CLOCK_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace aethergraph {

template <class T>
class EpochClock {
  struct Record {
    std::atomic<size_t> pins = 0;
    uint64_t epoch = 0;
    std::unique_ptr<const T> value;
  };

 public:
  // Keeps one epoch's value, and all that it refers to, as it is.
  class Pinned {
   public:
    Pinned(const Pinned& other) : Pinned(other.record_) {}
    Pinned& operator=(const Pinned&) = delete;
    ~Pinned() { --record_->pins; }

    const T& operator*() const { return *record_->value; }
    const T* operator->() const { return record_->value.get(); }

   private:
    friend EpochClock;
    explicit Pinned(Record* record) : record_(record) { ++record_->pins; }

    Record* record_;
  };

  // After the first Publish.
  Pinned Pin() const {
    while (true) {
      const Pinned pinned(newest_.load());
      if (pinned.record_ == newest_.load()) return pinned;
    }
  }

  // Epochs never fall. Values that nobody has pinned are destroyed here.
  void Publish(uint64_t epoch, std::unique_ptr<const T> value) {
    if (spare_.empty()) {
      // So that nothing can fail once readers see the value.
      spare_.reserve(std::bit_ceil(records_.size() + 1));
      in_use_.reserve(std::bit_ceil(records_.size() + 1));
      spare_.push_back(&records_.emplace_back());
    }
    Record* const record = spare_.back();
    spare_.pop_back();
    record->epoch = epoch;
    record->value = std::move(value);
    newest_.store(record);

    std::erase_if(in_use_, [&](Record* old) {
      if (old->pins.load() != 0) return false;
      old->value.reset();
      spare_.push_back(old);
      return true;
    });
    in_use_.push_back(record);
  }

  // No reader of a value that `matters` is at an earlier epoch, or ever will
  // be. The newest must matter.
  uint64_t Oldest(const auto& matters) const {
    return (*std::ranges::find_if(
                in_use_,
                [&](const Record* record) { return matters(*record->value); }))
        ->epoch;
  }

 private:
  std::atomic<Record*> newest_ = nullptr;
  std::deque<Record> records_;
  std::vector<Record*> in_use_;  // Oldest first.
  std::vector<Record*> spare_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_THREADS_EPOCH_CLOCK_H_
