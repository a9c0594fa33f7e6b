#include "engine/memory/block_pool.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory_resource>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/process_budget.h"
#include "engine/os/process.h"

namespace aethergraph {
namespace {

// Returns the mutex that all pools share.
Mutex& PoolMutex() { return ForkSafeMutex<BlockPool>(); }

// Returns the regions of the pools that exist, by their addresses.
std::map<const std::byte*, Buffer, std::greater<>>& Regions()
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
  static absl::NoDestructor<std::map<const std::byte*, Buffer, std::greater<>>>
      regions;
  return *regions;
}

// A range of bytes in the region.
struct Extent {
  size_t offset;
  size_t size;

  size_t end() const { return offset + size; }
};

}  // namespace

// The pool's state. The lent blocks share it, so that they can outlive the
// pool.
class BlockPool::Region : public std::enable_shared_from_this<Region> {
 public:
  Region(Buffer memory, IdlePages idle)
      : memory_(std::move(memory)), idle_(idle) {}

  const Buffer& memory() const { return memory_; }
  const std::vector<Extent>& lent() const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    return lent_;
  }
  size_t lent_bytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    return lent_bytes_;
  }

  // Returns the free space before the lent block `i`, or after the last block
  // if `i` is the number of blocks.
  Extent Gap(size_t i) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    const size_t begin = i == 0 ? 0 : lent_[i - 1].end();
    const size_t end = i == lent_.size() ? memory_.size() : lent_[i].offset;
    return {begin, end - begin};
  }

  // Returns the index of the first lent block at or after `offset`.
  size_t FirstLentFrom(size_t offset) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    return std::ranges::lower_bound(lent_, offset, {}, &Extent::offset) -
           lent_.begin();
  }

  // Fails if the process has no room for the pages up to `end` that the pool
  // has not used before.
  absl::Status UseUpTo(size_t end) ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    if (end <= used_) return absl::OkStatus();
    AG_RETURN_IF_ERROR(CheckRoomToRead(RoundUp(end, kHugePage) - used_));
    used_ = RoundUp(end, kHugePage);
    return absl::OkStatus();
  }

  // Lends `size` bytes at `offset`, which must lie within Gap(gap).
  Buffer Lend(size_t gap, size_t offset, size_t size)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    const Extent extent = {offset, RoundUp(size, kCacheLine)};
    lent_.insert(lent_.begin() + static_cast<ptrdiff_t>(gap), extent);
    lent_bytes_ += extent.size;
    if (free_loans_ == nullptr) free_loans_ = &loans_.emplace_back();
    Loan* loan = std::exchange(free_loans_, free_loans_->next);
    loan->region = shared_from_this();
    loan->offset = offset;
    const std::span<std::byte> bytes = memory_.bytes().subspan(offset, size);
    return {
        {bytes.data(), [](void*) {}, std::pmr::polymorphic_allocator<>(loan)},
        bytes};
  }

  // Discards the idle pages, now and whenever a block is returned later.
  void Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    closed_ = true;
    for (size_t i = 0; i <= lent_.size(); ++i) DiscardGap(i);
  }

 private:
  // The record of one lent block. It also stores the control block of the
  // Buffer's shared_ptr, so that lending needs no heap allocation. Freeing the
  // control block returns the block to the region.
  struct Loan : std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t /*alignment*/) override {
      CHECK_LE(size, sizeof(storage));
      return storage;
    }
    void do_deallocate(void*, size_t, size_t) override {
      const std::shared_ptr<Region> owner = std::move(region);
      const MutexLock lock(PoolMutex());
      owner->TakeBack(this);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }

    alignas(std::max_align_t) std::byte storage[48];
    std::shared_ptr<Region> region;
    size_t offset = 0;
    Loan* next = nullptr;  // The next in the list of free loans.
  };

  void TakeBack(Loan* loan) ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    const size_t i = FirstLentFrom(loan->offset);
    lent_bytes_ -= lent_[i].size;
    lent_.erase(lent_.begin() + static_cast<ptrdiff_t>(i));
    loan->next = std::exchange(free_loans_, loan);
    if (closed_) DiscardGap(i);
  }

  void DiscardGap(size_t i) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(PoolMutex()) {
    // In a forked child, shared pages are still the parent's.
    if (idle_ == IdlePages::kKeep || home_.forked()) return;
    Discard(memory_.bytes().subspan(Gap(i).offset, Gap(i).size));
  }

  const Buffer memory_;
  const IdlePages idle_;
  const HomeProcess home_;
  std::vector<Extent> lent_ ABSL_GUARDED_BY(PoolMutex());  // Sorted by offset.
  size_t lent_bytes_ ABSL_GUARDED_BY(PoolMutex()) = 0;
  // The first page is always allowed, so that small reads are never refused.
  size_t used_ ABSL_GUARDED_BY(PoolMutex()) = kHugePage;
  std::deque<Loan> loans_ ABSL_GUARDED_BY(PoolMutex());
  Loan* free_loans_ ABSL_GUARDED_BY(PoolMutex()) = nullptr;
  bool closed_ ABSL_GUARDED_BY(PoolMutex()) = false;
};

BlockPool::BlockPool(const Buffer& region, IdlePages idle)
    : region_(std::make_shared<Region>(
          region.Slice(0, region.size() / kCacheLine * kCacheLine), idle)) {
  const MutexLock lock(PoolMutex());
  Regions().emplace(region.data(), region_->memory());
}

absl::StatusOr<std::unique_ptr<BlockPool>> BlockPool::Create(size_t budget) {
  AG_ASSIGN_OR_RETURN(const Buffer region, At("batch pool", Reserve(budget)));
  return std::make_unique<BlockPool>(region);
}

BlockPool::~BlockPool() {
  const MutexLock lock(PoolMutex());
  Regions().erase(region_->memory().data());
  region_->Close();
}

std::optional<Buffer> BlockPool::RegionAround(const std::byte* address) {
  const MutexLock lock(PoolMutex());
  const auto found = Regions().lower_bound(address);
  if (found == Regions().end() ||
      address >= found->first + found->second.size()) {
    return std::nullopt;
  }
  return found->second;
}

absl::StatusOr<Buffer> BlockPool::Allocate(size_t size) {
  if (size == 0) return Buffer();
  {
    const MutexLock lock(PoolMutex());
    const size_t blocks = region_->lent().size();
    for (size_t i = 0; i <= blocks && blocks < kMaxBlocks; ++i) {
      const Extent gap = region_->Gap(i);
      if (gap.size < size) continue;
      AG_RETURN_IF_ERROR(region_->UseUpTo(gap.offset + size));
      return region_->Lend(i, gap.offset, size);
    }
  }
  if (size > kLargestHeapBlock) AG_RETURN_IF_ERROR(CheckRoomToRead(size));
  return aethergraph::Allocate(size);
}

absl::StatusOr<Buffer> BlockPool::Claim(uint64_t offset, uint64_t size) {
  const MutexLock lock(PoolMutex());
  const size_t i = region_->FirstLentFrom(offset);
  const Extent gap = region_->Gap(i);
  if (size == 0 || offset % kCacheLine != 0 || offset < gap.offset ||
      offset > gap.end() || size > gap.end() - offset) {
    return Corrupt("the ", size, " bytes at offset ", offset,
                   " are not a free block of the shared memory");
  }
  return region_->Lend(i, offset, size);
}

std::optional<uint64_t> BlockPool::OffsetOf(const Buffer& block) const {
  const uint64_t offset = reinterpret_cast<uintptr_t>(block.data()) -
                          reinterpret_cast<uintptr_t>(region_->memory().data());
  if (offset >= region_->memory().size()) return std::nullopt;
  return offset;
}

std::vector<uint64_t> BlockPool::LentOffsets() const {
  const MutexLock lock(PoolMutex());
  std::vector<uint64_t> offsets(region_->lent().size());
  std::ranges::transform(region_->lent(), offsets.begin(), &Extent::offset);
  return offsets;
}

bool BlockPool::WouldBeCrowded(size_t size) const {
  const MutexLock lock(PoolMutex());
  return region_->lent_bytes() + size > region_->memory().size() / 2 ||
         region_->lent().size() >= kMaxBlocks / 2;
}

}  // namespace aethergraph
