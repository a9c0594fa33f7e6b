#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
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

  // Adds the texts that are new, and returns the entry number of each text. If
  // several threads add texts, the numbers depend on timing.
  absl::StatusOr<std::vector<uint32_t>> Intern(const Texts& texts);

  // These are for when no thread is adding.
  uint32_t size() const { return ends_.size(); }
  uint64_t bytes() const { return bytes_.size(); }
  std::string_view operator[](uint32_t i) const {
    const uint64_t begin = i == 0 ? 0 : ends_[i - 1];
    return {bytes_.data() + begin, ends_[i] - begin};
  }

 private:
  // Returns the slot at which probing for `hash` starts.
  uint64_t& HomeSlot(uint32_t hash) const;
  void PrefetchFor(std::span<const uint32_t> hashes, size_t i) const;
  absl::StatusOr<uint32_t> FindOrAdd(std::string_view text, uint32_t hash);
  absl::Status Grow();

  std::mutex mutex_;
  Scratch<char> bytes_{Access::kRandom};
  Scratch<uint64_t> ends_{Access::kRandom};
  // A hash table of uint64 slots with linear probing, at most half full. A slot
  // has the hash in its high 32 bits and the entry number plus one in its low
  // 32 bits. An empty slot is zero.
  Buffer slots_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_
