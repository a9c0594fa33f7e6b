#include "engine/store/receipts.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "engine/base/random.h"

namespace aethergraph {
namespace {

// An automatic key is two random 64-bit numbers in hexadecimal, joined by a
// hyphen. Clients of the first release leave out leading zeros. A key
// without any letter is a chosen one, such as a range of times.
bool IsAutomatic(std::string_view key) {
  const auto is_number = [](std::string_view digits) {
    return digits.size() >= 14 && digits.size() <= 16 &&
           digits.find_first_not_of("0123456789abcdef") == digits.npos;
  };
  const size_t hyphen = key.find('-');
  return hyphen != key.npos && is_number(key.substr(0, hyphen)) &&
         is_number(key.substr(hyphen + 1)) &&
         key.find_first_of("abcdef") != key.npos;
}

}  // namespace

std::string AutomaticKey() {
  constexpr uint64_t kEndsInALetter = 0xa;
  return absl::StrCat(
      absl::Hex(Unpredictable(), absl::kZeroPad16), "-",
      absl::Hex(Unpredictable() | kEndsInALetter, absl::kZeroPad16));
}

Receipts::Receipts(const std::vector<Receipt>& stored) {
  for (const Receipt& receipt : stored) {
    Add(receipt.key, {receipt.epoch, receipt.first_nodes});
  }
}

void Receipts::Add(const std::string& key, const WriteResult& result) {
  if (key.empty()) return;
  const MutexLock lock(ForkSafeMutex<Receipts>());
  if (!results_.emplace(key, result).second) return;
  std::deque<std::string>& keys = keys_[IsAutomatic(key) ? 1 : 0];
  keys.push_back(key);
  if (keys.size() <= kKept) return;
  results_.erase(keys.front());
  keys.pop_front();
}

void Receipts::Swap(Receipts& other) {
  const MutexLock lock(ForkSafeMutex<Receipts>());
  results_.swap(other.results_);
  keys_.swap(other.keys_);
}

std::optional<WriteResult> Receipts::Find(const std::string& key,
                                          uint64_t epoch) const {
  if (key.empty()) return std::nullopt;
  const MutexLock lock(ForkSafeMutex<Receipts>());
  const auto found = results_.find(key);
  if (found == results_.end() || found->second.epoch > epoch) {
    return std::nullopt;
  }
  return found->second;
}

std::vector<Receipt> Receipts::ToStored(uint64_t epoch) const {
  std::vector<Receipt> stored;
  {
    const MutexLock lock(ForkSafeMutex<Receipts>());
    stored.reserve(results_.size());
    for (const std::deque<std::string>& keys : keys_) {
      for (const std::string& key : keys) {
        const WriteResult& result = results_.at(key);
        if (result.epoch > epoch) continue;
        stored.push_back({key, result.epoch, result.first_nodes});
      }
    }
  }
  // A manifest lists them oldest first.
  if (!std::ranges::is_sorted(stored, {}, &Receipt::epoch)) {
    std::ranges::sort(stored, {}, &Receipt::epoch);
  }
  return stored;
}

}  // namespace aethergraph
