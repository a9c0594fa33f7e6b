#include "engine/features/row_cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

constexpr size_t kWays = 6;  // As many as let a Set fit in a cache line.
constexpr uint8_t kMostUses = 15;

}  // namespace

struct alignas(kCacheLine) RowCache::Set {
  // Returns the first way that has `tag`, or kWays if none has.
  size_t WayOf(uint64_t tag) const {
    return std::ranges::find(tags, tag) - tags.begin();
  }

  std::array<uint64_t, kWays> tags;  // A row's id plus one; zero if empty.
  std::array<uint8_t, kWays> uses;
  uint8_t hand;  // The way that was last considered for eviction.
  bool busy;     // The set's lock, for which nobody waits.
};

absl::StatusOr<RowCache> RowCache::Create(uint64_t budget, uint64_t rows,
                                          size_t row_bytes) {
  const uint64_t count = std::min<uint64_t>(
      budget / (sizeof(Set) + kWays * row_bytes), RoundUp(rows, kWays) / kWays);
  AG_ASSIGN_OR_RETURN(Buffer sets, Reserve(count * sizeof(Set)));
  AG_ASSIGN_OR_RETURN(Buffer slots, Reserve(count * kWays * row_bytes));
  // With small pages, a cache that is not yet full takes memory only for the
  // rows that it holds.
  SetPageSize(slots.bytes(), PageSize::kSmall);
  return RowCache(std::move(sets), std::move(slots), row_bytes);
}

bool RowCache::WithSet(uint64_t id, const auto& visit) const {
  const std::span<Set> sets = sets_.As<Set>();
  if (sets.empty()) return false;
  const size_t index = id % sets.size();
  const std::atomic_ref busy(sets[index].busy);
  if (busy.exchange(true, std::memory_order_acquire)) return false;
  const bool result =
      visit(sets[index], rows_.data() + index * kWays * row_bytes_);
  busy.store(false, std::memory_order_release);
  return result;
}

bool RowCache::Find(uint64_t id, std::byte* out) const {
  return WithSet(id, [&](Set& set, const std::byte* rows) {
    const size_t way = set.WayOf(id + 1);
    if (way == kWays) return false;
    set.uses[way] = std::min<uint8_t>(set.uses[way] + 1, kMostUses);
    std::memcpy(out, rows + way * row_bytes_, row_bytes_);
    return true;
  });
}

void RowCache::Offer(uint64_t id, const std::byte* row) const {
  WithSet(id, [&](Set& set, std::byte* rows) {
    if (set.WayOf(id + 1) != kWays) return false;
    size_t way = set.WayOf(0);
    if (way == kWays) {
      way = set.hand = (set.hand + 1) % kWays;
      if (set.uses[way] > 0) {
        --set.uses[way];
        return false;
      }
    }
    set.tags[way] = id + 1;
    set.uses[way] = 1;
    std::memcpy(rows + way * row_bytes_, row, row_bytes_);
    return true;
  });
}

void RowCache::Prefetch(uint64_t id) const {
  const std::span<Set> sets = sets_.As<Set>();
  if (!sets.empty()) aethergraph::Prefetch(&sets[id % sets.size()]);
}

}  // namespace aethergraph
