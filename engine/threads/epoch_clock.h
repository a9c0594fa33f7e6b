// Publishes an immutable value for each epoch, and tracks the epochs that
// readers still have pinned, so that the writer knows which memory it may
// reuse.
//
// Any thread may call Pin, which takes no lock and never delays the writer.
// Only the one writer calls the other methods. Pins must not outlive the clock.
// Invariants:
// 1. Records are recycled but never freed, so a reader may safely change the
//    pin count of a record that is no longer the newest.
// 2. A reader increments a record's pin count and then checks that the record
//    is still the newest. The writer replaces the newest record and then checks
//    the old one's pin count. All four steps are sequentially consistent, so
//    either the reader retries or the writer keeps the value.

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
  // One published value, and the number of pins on it.
  struct Record {
    std::atomic<size_t> pins = 0;
    uint64_t epoch = 0;
    std::unique_ptr<const T> value;
  };

 public:
  // A reader's reference to one epoch's value. While it exists, the value is
  // not destroyed and Oldest does not pass its epoch.
  class Pinned {
   public:
    Pinned(const Pinned& other) : Pinned(other, other.owner_) {}
    // Makes a pin that also keeps the clock's owner alive.
    Pinned(const Pinned& other, std::shared_ptr<const void> owner)
        : record_(other.record_), owner_(std::move(owner)) {
      ++record_->pins;
    }
    Pinned& operator=(const Pinned&) = delete;
    ~Pinned() { --record_->pins; }

    const T& operator*() const { return *record_->value; }
    const T* operator->() const { return record_->value.get(); }

   private:
    friend EpochClock;
    explicit Pinned(Record* record) : record_(record) { ++record_->pins; }

    Record* record_;
    std::shared_ptr<const void> owner_;
  };

  // Pins the newest value. Publish must have been called at least once.
  Pinned Pin() const {
    while (true) {
      const Pinned pinned(newest_.load());
      if (pinned.record_ == newest_.load()) return pinned;
    }
  }

  // Makes `value` the newest, and destroys the earlier values that are not
  // pinned. `epoch` must not be less than that of the previous call.
  void Publish(uint64_t epoch, std::unique_ptr<const T> value) {
    if (free_records_.empty()) {
      // Allocate now, so that nothing can throw once readers see the value.
      free_records_.reserve(std::bit_ceil(records_.size() + 1));
      in_use_.reserve(std::bit_ceil(records_.size() + 1));
      free_records_.push_back(&records_.emplace_back());
    }
    Record* const record = free_records_.back();
    free_records_.pop_back();
    record->epoch = epoch;
    record->value = std::move(value);
    newest_.store(record);

    std::erase_if(in_use_, [&](Record* old) {
      if (old->pins.load() != 0) return false;
      old->value.reset();
      free_records_.push_back(old);
      return true;
    });
    in_use_.push_back(record);
  }

  // Returns the oldest epoch that may still be read, counting only the values
  // for which `matters(value)` is true. No reader of such a value is at an
  // earlier epoch, or ever will be. `matters` must be true of the newest value.
  uint64_t Oldest(const auto& matters) const {
    return (*std::ranges::find_if(
                in_use_,
                [&](const Record* record) { return matters(*record->value); }))
        ->epoch;
  }

  // Returns all such epochs, oldest first. An epoch may be repeated.
  std::vector<uint64_t> Readable(const auto& matters) const {
    std::vector<uint64_t> epochs;
    for (const Record* record : in_use_) {
      if (matters(*record->value)) epochs.push_back(record->epoch);
    }
    return epochs;
  }

 private:
  std::atomic<Record*> newest_ = nullptr;
  std::deque<Record> records_;
  std::vector<Record*> in_use_;  // The records that hold a value, oldest first.
  std::vector<Record*> free_records_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_THREADS_EPOCH_CLOCK_H_
