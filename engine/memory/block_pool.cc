#include "engine/memory/block_pool.h"

#include <algorithm>
#include <deque>
#include <memory_resource>
#include <mutex>
#include <utility>

#include "absl/log/check.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/os/process.h"

namespace aethergraph {
namespace {

std::mutex& PoolMutex() { return ForkSafeMutex<BlockPool>(); }

struct Extent {
  size_t offset;
  size_t size;

  size_t end() const { return offset + size; }
};

}  // namespace

// What the pool shares with its blocks. Callers hold Mutex().
class BlockPool::Region : public std::enable_shared_from_this<Region> {
 public:
  Region(Buffer memory, IdlePages idle)
      : memory_(std::move(memory)), idle_(idle) {}

  const Buffer& memory() const { return memory_; }
  const std::vector<Extent>& lent() const { return lent_; }
  size_t lent_bytes() const { return lent_bytes_; }

  // The free space before the lent block `i`, or after the last.
  Extent Gap(size_t i) const {
    const size_t begin = i == 0 ? 0 : lent_[i - 1].end();
    const size_t end = i == lent_.size() ? memory_.size() : lent_[i].offset;
    return {begin, end - begin};
  }

  // The index of the first lent block at or after `offset`.
  size_t Find(size_t offset) const {
    return std::ranges::lower_bound(lent_, offset, {}, &Extent::offset) -
           lent_.begin();
  }

  Buffer Lend(size_t gap, size_t offset, size_t size) {
    const Extent extent = {offset, RoundUp(size, kCacheLine)};
    lent_.insert(lent_.begin() + static_cast<ptrdiff_t>(gap), extent);
    lent_bytes_ += extent.size;
    if (spare_ == nullptr) spare_ = &tickets_.emplace_back();
    Ticket* ticket = std::exchange(spare_, spare_->next);
    ticket->region = shared_from_this();
    ticket->offset = offset;
    const std::span<std::byte> bytes = memory_.bytes().subspan(offset, size);
    return {
        {bytes.data(), [](void*) {}, std::pmr::polymorphic_allocator<>(ticket)},
        bytes};
  }

  void Close() {
    closed_ = true;
    for (size_t i = 0; i <= lent_.size(); ++i) DiscardGap(i);
  }

 private:
  // Houses the control block of a lent Buffer's shared_ptr, which therefore
  // needs no heap. When the control block is freed, the block comes back.
  struct Ticket : std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t /*alignment*/) override {
      CHECK_LE(size, sizeof(storage));
      return storage;
    }
    void do_deallocate(void*, size_t, size_t) override {
      const std::shared_ptr<Region> owner = std::move(region);
      const std::scoped_lock lock(PoolMutex());
      owner->TakeBack(this);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }

    alignas(std::max_align_t) std::byte storage[48];
    std::shared_ptr<Region> region;
    size_t offset = 0;
    Ticket* next = nullptr;
  };

  void TakeBack(Ticket* ticket) {
    const size_t i = Find(ticket->offset);
    lent_bytes_ -= lent_[i].size;
    lent_.erase(lent_.begin() + static_cast<ptrdiff_t>(i));
    ticket->next = std::exchange(spare_, ticket);
    if (closed_) DiscardGap(i);
  }

  void DiscardGap(size_t i) const {
    // In a forked child, shared pages are still the parent's.
    if (idle_ == IdlePages::kKeep || home_.forked()) return;
    Discard(memory_.bytes().subspan(Gap(i).offset, Gap(i).size));
  }

  const Buffer memory_;
  const IdlePages idle_;
  const HomeProcess home_;
  std::vector<Extent> lent_;  // By offset.
  size_t lent_bytes_ = 0;
  std::deque<Ticket> tickets_;
  Ticket* spare_ = nullptr;
  bool closed_ = false;
};

BlockPool::BlockPool(const Buffer& region, IdlePages idle)
    : region_(std::make_shared<Region>(
          region.Slice(0, region.size() / kCacheLine * kCacheLine), idle)) {}

absl::StatusOr<std::unique_ptr<BlockPool>> BlockPool::Create(size_t budget) {
  AG_ASSIGN_OR_RETURN(const Buffer region, At("batch pool", Reserve(budget)));
  return std::make_unique<BlockPool>(region);
}

BlockPool::~BlockPool() {
  const std::scoped_lock lock(PoolMutex());
  region_->Close();
}

absl::StatusOr<Buffer> BlockPool::Allocate(size_t size) {
  if (size == 0) return Buffer();
  {
    const std::scoped_lock lock(PoolMutex());
    const size_t blocks = region_->lent().size();
    for (size_t i = 0; i <= blocks && blocks < kMaxBlocks; ++i) {
      const Extent gap = region_->Gap(i);
      if (gap.size >= size) return region_->Lend(i, gap.offset, size);
    }
  }
  return aethergraph::Allocate(size);
}

absl::StatusOr<Buffer> BlockPool::Claim(uint64_t offset, uint64_t size) {
  const std::scoped_lock lock(PoolMutex());
  const size_t i = region_->Find(offset);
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
  const std::scoped_lock lock(PoolMutex());
  std::vector<uint64_t> offsets(region_->lent().size());
  std::ranges::transform(region_->lent(), offsets.begin(), &Extent::offset);
  return offsets;
}

bool BlockPool::WouldBeCrowded(size_t size) const {
  const std::scoped_lock lock(PoolMutex());
  return region_->lent_bytes() + size > region_->memory().size() / 2 ||
         region_->lent().size() >= kMaxBlocks / 2;
}

}  // namespace aethergraph
