#include "engine/features/row_heap.h"

#include <utility>

namespace aethergraph {
namespace {

// About what a block's entry and the allocator's header take.
constexpr size_t kOverheadBytes = 64;

}  // namespace

RowSpan RowHeap::Put(uint64_t id, RowSpan row, uint64_t epoch) {
  // All that can throw comes first, because readers may be using the old block.
  Block copy(row.begin(), row.end());
  const auto [entry, is_new] = current_.try_emplace(id);
  if (!is_new) replaced_.emplace_back(epoch, Block()).block.swap(entry->second);
  entry->second = std::move(copy);
  bytes_ += row.size() + kOverheadBytes;
  return entry->second;
}

void RowHeap::Reclaim(uint64_t oldest) {
  while (!replaced_.empty() && replaced_.front().at <= oldest) {
    bytes_ -= replaced_.front().block.size() + kOverheadBytes;
    replaced_.pop_front();
  }
}

}  // namespace aethergraph
