#include "engine/memory/arena.h"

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
  page_table_[index] = pages_.emplace_back(*std::move(page)).data();
  // The list is used from its end, so the lowest slot goes last.
  free_.resize(free_.size() + kSlotsPerPage);
  std::iota(free_.rbegin(), free_.rbegin() + kSlotsPerPage,
            static_cast<Handle>(index * kSlotsPerPage));
}

void Arena::Advance(uint64_t epoch, uint64_t oldest) {
  if (num_retiring_ > 0) {
    const Handle* const first = retiring_.data();
    retired_.push_back({epoch, {first, first + num_retiring_}});
    num_retiring_ = 0;
  }
  for (; !retired_.empty() && retired_.front().epoch <= oldest;
       retired_.pop_front()) {
    free_.insert(free_.end(), retired_.front().handles.begin(),
                 retired_.front().handles.end());
  }
}

}  // namespace aethergraph
