#include "engine/memory/memory.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/process_budget.h"

namespace aethergraph {
namespace {

thread_local const MemoryBudget* current_budget = nullptr;

}  // namespace

// A budget's limit and use. Its blocks share this, since they may outlive it.
struct MemoryBudget::Account {
  const uint64_t bytes;
  const std::filesystem::path directory;
  std::atomic<uint64_t> used = 0;
};

MemoryBudget::MemoryBudget(uint64_t bytes, std::filesystem::path directory)
    : account_(std::make_shared<Account>(bytes, std::move(directory))),
      outer_(std::exchange(current_budget, this)) {}

MemoryBudget::MemoryBudget(const MemoryBudget* other)
    : outer_(std::exchange(current_budget, other)) {}

MemoryBudget::~MemoryBudget() { current_budget = outer_; }

const MemoryBudget* MemoryBudget::Current() { return current_budget; }

absl::StatusOr<Buffer> MemoryBudget::Allocate(size_t size,
                                              Access access) const {
  const uint64_t room = account_->bytes / (access == Access::kRandom ? 1 : 2);
  const bool process_is_short = size > MemoryLeft() / 2;
  uint64_t used = account_->used;
  do {
    if (process_is_short || size > room || used > room - size) {
      return MapTemporaryFile(account_->directory, size);
    }
  } while (!account_->used.compare_exchange_weak(used, used + size));
  const absl::StatusOr<Buffer> block = MapMemory(size);
  // The deleter keeps the mapping alive and refunds its size, also if mapping
  // failed.
  std::shared_ptr<void> owner(nullptr, [account = account_, block, size](
                                           void*) { account->used -= size; });
  AG_RETURN_IF_ERROR(block.status());
  return Buffer(std::move(owner), block->bytes());
}

absl::StatusOr<Buffer> Allocate(size_t size, Access access) {
  if (size > kLargestHeapBlock) {
    return current_budget != nullptr ? current_budget->Allocate(size, access)
                                     : MapMemory(size);
  }
  static constexpr std::align_val_t kAlignment{kCacheLine};
  auto* data = static_cast<std::byte*>(operator new(size, kAlignment));
  std::memset(data, 0, size);
  return Buffer({data, [](void* p) { operator delete(p, kAlignment); }},
                {data, size});
}

absl::StatusOr<Buffer> CopyOf(std::span<const std::byte> bytes) {
  AG_ASSIGN_OR_RETURN(Buffer copy, Allocate(bytes.size()));
  std::ranges::copy(bytes, copy.data());
  return copy;
}

}  // namespace aethergraph
