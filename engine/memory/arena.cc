#include "engine/memory/arena.h"

#include <algorithm>
#include <iterator>
#include <new>
#include <numeric>
#include <utility>

namespace aethergraph {

Arena::Arena()
    : page_table_(std::make_unique_for_overwrite<std::byte*[]>(kMaxPages)) {
  Grow();
  free_.pop_back();  // Slot 0 is kNull, and is never handed out.
}

void Arena::Grow() {
  absl::StatusOr<Buffer> page = aethergraph::Allocate(kHugePage);
  if (!page.ok() || pages_.size() == kMaxPages) throw std::bad_alloc();
  const size_t index = pages_.size();
  page_epochs_.resize(index + 1, epoch_);
  page_table_[index] = pages_.emplace_back(*std::move(page)).data();
  // The list is used from its end, so the lowest slot goes last.
  free_.resize(free_.size() + kSlotsPerPage);
  std::iota(free_.rbegin(), free_.rbegin() + kSlotsPerPage,
            static_cast<Handle>(index * kSlotsPerPage));
}

void Arena::Advance(uint64_t epoch, uint64_t oldest,
                    std::span<const uint64_t> pinned) {
  epoch_ = epoch;
  if (num_retiring_ > 0) {
    std::vector<Handle>& slots = retired_[epoch];
    const Handle* const first = retiring_.data();
    slots.insert(slots.end(), first, first + num_retiring_);
    retired_since_sweep_ += std::exchange(num_retiring_, 0);
  }
  for (; !retired_.empty() && retired_.begin()->first <= oldest;
       retired_.erase(retired_.begin())) {
    const std::vector<Handle>& slots = retired_.begin()->second;
    free_.insert(free_.end(), slots.begin(), slots.end());
  }
  // A sweep takes a step for each pin, and a shard has thousands. Waiting for
  // enough slots keeps that from slowing small writes.
  constexpr size_t kSlotsPerStep = 64;
  if (!pinned.empty() &&
      retired_since_sweep_ >= kSlotsPerStep * pinned.size()) {
    Sweep(pinned);
  }
}

void Arena::Sweep(std::span<const uint64_t> pinned) {
  retired_since_sweep_ = 0;
  for (auto group = retired_.begin(); group != retired_.end();) {
    auto& [key, slots] = *group;
    // The newest epoch from which a reader may still reach these slots.
    const uint64_t reader = *std::prev(std::ranges::lower_bound(pinned, key));
    if (reader + 1 < key) FreeUnseen(slots, reader + 1);
    group = slots.empty() ? retired_.erase(group) : std::next(group);
  }
}

void Arena::FreeUnseen(std::vector<Handle>& slots, uint64_t end) {
  const auto seen_pages = static_cast<size_t>(
      std::ranges::lower_bound(page_epochs_, end) - page_epochs_.begin());
  const auto unseen = std::ranges::partition(
      slots, [&](Handle slot) { return slot / kSlotsPerPage < seen_pages; });
  // If memory runs out here, each slot is still in exactly one list.
  free_.insert(free_.end(), unseen.begin(), unseen.end());
  slots.erase(unseen.begin(), unseen.end());
  std::vector<Handle>& kept = retired_[end];
  kept.insert(kept.end(), slots.begin(), slots.end());
  slots.clear();
}

}  // namespace aethergraph
