#include "engine/store/receipts.h"

#include <algorithm>
#include <array>
#include <deque>
#include <memory_resource>
#include <string_view>
#include <unordered_map>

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

// Receipts are small and live long. Among the heap's short-lived blocks, each
// would keep a page from being given back, so they have a pool of their own.
struct Receipts::Kept {
  struct Entry {
    std::pmr::string key;
    uint64_t epoch;
    std::pmr::vector<uint64_t> first_nodes;
  };
  using Queue = std::pmr::deque<Entry>;

  std::pmr::unsynchronized_pool_resource pool;
  // Those with chosen keys and those with automatic keys, the oldest first.
  std::array<Queue, 2> queues = {Queue(&pool), Queue(&pool)};
  std::pmr::unordered_map<std::string_view, const Entry*> by_key{&pool};
};

Receipts::Receipts(const std::vector<Receipt>& stored)
    : kept_(std::make_unique<Kept>()) {
  for (const Receipt& receipt : stored) {
    Add(receipt.key, {receipt.epoch, receipt.first_nodes});
  }
}

Receipts::~Receipts() = default;

void Receipts::Add(const std::string& key, const WriteResult& result) {
  if (key.empty()) return;
  const MutexLock lock(ForkSafeMutex<Receipts>());
  auto& [pool, queues, by_key] = *kept_;
  if (by_key.contains(key)) return;
  Kept::Queue& queue = queues[IsAutomatic(key) ? 1 : 0];
  const std::vector<uint64_t>& nodes = result.first_nodes;
  queue.push_back({std::pmr::string(key, &pool),
                   result.epoch,
                   {nodes.begin(), nodes.end(), &pool}});
  by_key.emplace(queue.back().key, &queue.back());
  if (queue.size() <= kKept) return;
  by_key.erase(queue.front().key);
  queue.pop_front();
}

void Receipts::Swap(Receipts& other) {
  const MutexLock lock(ForkSafeMutex<Receipts>());
  kept_.swap(other.kept_);
}

std::optional<WriteResult> Receipts::Find(const std::string& key,
                                          uint64_t epoch) const {
  if (key.empty()) return std::nullopt;
  const MutexLock lock(ForkSafeMutex<Receipts>());
  const auto found = kept_->by_key.find(key);
  if (found == kept_->by_key.end() || found->second->epoch > epoch) {
    return std::nullopt;
  }
  const auto& nodes = found->second->first_nodes;
  return WriteResult{found->second->epoch, {nodes.begin(), nodes.end()}};
}

std::vector<Receipt> Receipts::ToStored(uint64_t epoch) const {
  std::vector<Receipt> stored;
  {
    const MutexLock lock(ForkSafeMutex<Receipts>());
    stored.reserve(kept_->by_key.size());
    for (const Kept::Queue& queue : kept_->queues) {
      for (const auto& [key, written, nodes] : queue) {
        if (written > epoch) continue;
        stored.push_back(
            {std::string(key), written, {nodes.begin(), nodes.end()}});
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
