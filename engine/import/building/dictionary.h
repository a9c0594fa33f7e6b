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

// Texts end to end, to be numbered together.
struct Texts {
  void Add(std::string_view text) { ends.push_back(bytes.append(text).size()); }
  std::string_view operator[](size_t i) const {
    const size_t begin = i == 0 ? 0 : ends[i - 1];
    return {bytes.data() + begin, ends[i] - begin};
  }

  std::string bytes;
  std::vector<size_t> ends;
};

// Numbers distinct texts from 0. Unlike a general hash map, all of it is in a
// few large arrays, which a MemoryBudget can put on disk.
class Dictionary {
 public:
  static constexpr uint32_t kMaxSize = uint32_t{1} << 31;

  // Thread-safe, so the numbers depend on timing.
  absl::StatusOr<std::vector<uint32_t>> Intern(const Texts& texts);

  // These are for when no thread is adding.
  uint32_t size() const { return ends_.size(); }
  uint64_t bytes() const { return bytes_.size(); }
  std::string_view operator[](uint32_t i) const {
    const uint64_t begin = i == 0 ? 0 : ends_[i - 1];
    return {bytes_.data() + begin, ends_[i] - begin};
  }

 private:
  uint64_t& Home(uint32_t hash) const;
  void PrefetchFor(std::span<const uint32_t> hashes, size_t i) const;
  absl::StatusOr<uint32_t> FindOrAdd(std::string_view text, uint32_t hash);
  absl::Status Grow();

  std::mutex mutex_;
  Scratch<char> bytes_{Access::kRandom};
  Scratch<uint64_t> ends_{Access::kRandom};
  // Open addressing, at most half full. The hash is in the high half of a slot,
  // and the number plus one in the low.
  Buffer slots_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_DICTIONARY_H_
