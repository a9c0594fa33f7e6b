#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/base/mutex.h"
#include "engine/memory/scratch.h"

namespace aethergraph {

// A list of strings, stored end to end, to be interned in one call.
struct Texts {
  void Add(std::string_view text) { ends.push_back(bytes.append(text).size()); }
  std::string_view operator[](size_t i) const {
    const size_t begin = i == 0 ? 0 : ends[i - 1];
    return {bytes.data() + begin, ends[i] - begin};
  }

  std::string bytes;
  std::vector<size_t> ends;  // The offset in `bytes` where each string ends.
};

// Interns strings: gives each distinct string an entry number, counting from 0.
// Unlike a general hash map, it keeps everything in a few large arrays, which a
// MemoryBudget can put on disk. Thread-safe.
class Dictionary {
 public:
  static constexpr uint32_t kMaxSize = uint32_t{1} << 31;
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // A view of the strings by entry number, which is read without the lock.
  struct Entries {
    uint32_t size() const { return ends.size(); }
    std::string_view operator[](uint32_t i) const {
      if (common_length > 0) {
        return {bytes.data() + i * common_length, common_length};
      }
      const uint64_t begin = i == 0 ? 0 : ends[i - 1];
      return {bytes.data() + begin, ends[i] - begin};
    }

    std::span<const char> bytes;
    std::span<const uint64_t> ends;
    // The length of every string, or 0 if they differ. Ids often have one
    // length, and then finding one takes no cache miss for `ends`.
    size_t common_length = 0;
  };

  // Adds the texts that are new, and returns the entry number of each text. If
  // several threads add texts, the numbers depend on timing.
  absl::StatusOr<std::vector<uint32_t>> Intern(const Texts& texts);

  // Returns the entry number of each text, or kAbsent. Threads do not wait for
  // each other here, but none may be adding texts.
  std::vector<uint32_t> Find(const Texts& texts) const;

  // Makes room for `count` entries that have `bytes` of text in all.
  absl::Status Reserve(size_t count, size_t bytes);
  // Removes all entries, and frees their memory.
  void Clear();

  // Returns a view that is valid until the next call of Intern.
  Entries entries() const {
    const MutexLock lock(mutex_);
    return EntriesLocked();
  }

 private:
  Entries EntriesLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return {bytes_.span(), ends_.span(), common_length_};
  }
  // Returns the slot at which probing for `hash` starts.
  uint64_t& HomeSlot(uint32_t hash) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PrefetchFor(std::span<const uint32_t> hashes, size_t i) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<uint32_t> FindOrAdd(std::string_view text, uint32_t hash)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Grow(size_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Scratch<char> bytes_ ABSL_GUARDED_BY(mutex_){Access::kRandom};
  Scratch<uint64_t> ends_ ABSL_GUARDED_BY(mutex_){Access::kRandom};
  size_t common_length_ ABSL_GUARDED_BY(mutex_) = 0;  // See Entries.
  // A hash table of uint64 slots with linear probing, at most half full. A slot
  // has the hash in its high 32 bits and the entry number plus one in its low
  // 32 bits. An empty slot is zero.
  Buffer slots_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_
