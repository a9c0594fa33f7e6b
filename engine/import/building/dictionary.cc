#include "engine/import/building/dictionary.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/hash/hash.h"
#include "engine/base/random.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kFewestSlots = 1024;

uint64_t* NextSlot(uint64_t* slot, std::span<uint64_t> slots) {
  return slot == &slots.back() ? slots.data() : slot + 1;
}

// Compares ids of the usual lengths in two overlapping words, without a call.
bool Equal(std::string_view a, std::string_view b) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (a.size() != b.size() || a.size() < kWord || a.size() > 2 * kWord) {
    return a == b;
  }
  const size_t last = a.size() - kWord;
  return std::memcmp(a.data(), b.data(), kWord) == 0 &&
         std::memcmp(a.data() + last, b.data() + last, kWord) == 0;
}

uint32_t HashOf(std::string_view text) { return Scramble(absl::HashOf(text)); }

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

absl::Status Dictionary::Grow(size_t count) {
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
  common_length_ =
      number == 0 || text.size() == common_length_ ? text.size() : 0;
  *slot = uint64_t{hash} << 32 | ends_.size();
  if (ends_.size() > slots_.As<uint64_t>().size() / 2) {
    AG_RETURN_IF_ERROR(Grow(2 * slots_.As<uint64_t>().size()));
  }
  return number;
}

absl::StatusOr<std::vector<uint32_t>> Dictionary::Intern(const Texts& texts) {
  // Each value starts as the text's hash, which is computed outside the lock,
  // and is then replaced by its entry number.
  std::vector<uint32_t> values(texts.ends.size());
  if (values.empty()) return values;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = HashOf(texts[i]);
  }
  const MutexLock lock(mutex_);
  if (slots_.empty()) AG_RETURN_IF_ERROR(Grow(kFewestSlots));
  for (size_t i = 0; i < values.size(); ++i) {
    PrefetchFor(values, i);
    AG_ASSIGN_OR_RETURN(values[i], FindOrAdd(texts[i], values[i]));
  }
  return values;
}

std::vector<uint32_t> Dictionary::Find(const Texts& texts) const {
  const auto [entries, slots] = [&] {
    const MutexLock lock(mutex_);
    return std::pair(EntriesLocked(), slots_.As<uint64_t>());
  }();
  std::vector<uint32_t> found(texts.ends.size(), kAbsent);
  if (slots.empty()) return found;
  // Returns the first slot from `slot` that is empty or has this hash.
  const auto probe = [&](uint64_t* slot, uint32_t hash) {
    while (*slot != 0 && *slot >> 32 != hash) slot = NextSlot(slot, slots);
    return slot;
  };
  // Each pass over a group of texts prefetches for the next, so that the three
  // cache misses of a lookup overlap with those of the others.
  constexpr size_t kGroup = 256;
  std::array<uint32_t, kGroup> hashes = {};
  std::array<uint64_t*, kGroup> at = {};
  for (size_t first = 0; first < found.size(); first += kGroup) {
    const size_t count = std::min(kGroup, found.size() - first);
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = HashOf(texts[first + i]);
      at[i] = &slots[hashes[i] * slots.size() >> 32];
      Prefetch(at[i]);
    }
    for (size_t i = 0; i < count; ++i) {
      at[i] = probe(at[i], hashes[i]);
      const uint32_t entry = *at[i];
      if (entry != 0 && entries.common_length == 0) {
        Prefetch(&entries.ends[entry - 1]);
      }
    }
    for (size_t i = 0; i < count; ++i) {
      if (const uint32_t entry = *at[i]) {
        const std::string_view text = entries[entry - 1];
        Prefetch(text.data());
        Prefetch(text.data() + text.size() - 1);
      }
    }
    for (size_t i = 0; i < count; ++i) {
      uint64_t* slot = at[i];
      while (*slot != 0 && !Equal(entries[*slot - 1], texts[first + i])) {
        slot = probe(NextSlot(slot, slots), hashes[i]);
      }
      found[first + i] = *slot - 1;  // An empty slot gives kAbsent.
    }
  }
  return found;
}

absl::Status Dictionary::Reserve(size_t count, size_t bytes) {
  const MutexLock lock(mutex_);
  const size_t used = bytes_.size();
  AG_RETURN_IF_ERROR(bytes_.Resize(std::max(used, bytes)));
  bytes_.Truncate(used);
  return 2 * count > slots_.As<uint64_t>().size() ? Grow(2 * count)
                                                  : absl::OkStatus();
}

void Dictionary::Clear() {
  const MutexLock lock(mutex_);
  bytes_ = Scratch<char>(Access::kRandom);
  ends_ = Scratch<uint64_t>(Access::kRandom);
  slots_ = Buffer();
}

}  // namespace aethergraph
