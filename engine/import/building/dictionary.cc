#include "engine/import/building/dictionary.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

uint64_t* NextSlot(uint64_t* slot, std::span<uint64_t> slots) {
  return slot == &slots.back() ? slots.data() : slot + 1;
}

}  // namespace

uint64_t& Dictionary::HomeSlot(uint32_t hash) const {
  const std::span<uint64_t> slots = slots_.As<uint64_t>();
  return slots[hash * slots.size() >> 32];
}

// Prefetches for the lookups that follow lookup `i`. A lookup has three cache
// misses that each depend on the one before (the slot, the text's end offset
// and the text), so each is prefetched at its own distance.
void Dictionary::PrefetchFor(std::span<const uint32_t> hashes, size_t i) const {
  constexpr size_t kStep = 6;
  if (i + 3 * kStep >= hashes.size()) return;
  Prefetch(&HomeSlot(hashes[i + 3 * kStep]));
  if (const uint32_t entry = HomeSlot(hashes[i + 2 * kStep])) {
    Prefetch(&ends_[entry - 1]);
  }
  if (const uint32_t entry = HomeSlot(hashes[i + kStep])) {
    Prefetch(EntriesLocked()[entry - 1].data());
  }
}

absl::Status Dictionary::Grow() {
  const size_t count = std::max<size_t>(1024, 2 * slots_.As<uint64_t>().size());
  AG_ASSIGN_OR_RETURN(Buffer old,
                      AllocateFor<uint64_t>(count, Access::kRandom));
  std::swap(old, slots_);
  for (const uint64_t entry : old.As<uint64_t>()) {
    if (entry == 0) continue;
    uint64_t* slot = &HomeSlot(entry >> 32);
    while (*slot != 0) slot = NextSlot(slot, slots_.As<uint64_t>());
    *slot = entry;
  }
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> Dictionary::FindOrAdd(std::string_view text,
                                               uint32_t hash) {
  uint64_t* slot = &HomeSlot(hash);
  for (; *slot != 0; slot = NextSlot(slot, slots_.As<uint64_t>())) {
    const uint32_t number = *slot - 1;
    if (*slot >> 32 == hash && EntriesLocked()[number] == text) return number;
  }
  const uint32_t number = ends_.size();
  if (number == kMaxSize) {
    return OverLimit("there are more than ", kMaxSize, " distinct ids");
  }
  const size_t begin = bytes_.size();
  AG_RETURN_IF_ERROR(bytes_.Resize(begin + text.size()));
  std::ranges::copy(text, &bytes_[begin]);
  AG_RETURN_IF_ERROR(ends_.Append(bytes_.size()));
  *slot = uint64_t{hash} << 32 | ends_.size();
  if (ends_.size() > slots_.As<uint64_t>().size() / 2) {
    AG_RETURN_IF_ERROR(Grow());
  }
  return number;
}

absl::StatusOr<std::vector<uint32_t>> Dictionary::Intern(const Texts& texts) {
  // Each value starts as the text's hash, which is computed outside the lock,
  // and is then replaced by its entry number.
  std::vector<uint32_t> values(texts.ends.size());
  if (values.empty()) return values;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = Scramble(absl::HashOf(texts[i]));
  }
  const MutexLock lock(mutex_);
  if (slots_.empty()) AG_RETURN_IF_ERROR(Grow());
  for (size_t i = 0; i < values.size(); ++i) {
    PrefetchFor(values, i);
    AG_ASSIGN_OR_RETURN(values[i], FindOrAdd(texts[i], values[i]));
  }
  return values;
}

}  // namespace aethergraph
