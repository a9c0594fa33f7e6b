#include "cuda/pool_uploader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/os/process.h"

namespace aethergraph {
namespace {

// The driver cannot extend a pinned range, nor copy across two of them. So a
// pool is pinned, and copied from, in pieces of this size.
constexpr size_t kPieceBytes = size_t{32} << 20;

}  // namespace

// A piece of a pool. It keeps the pool's mapping, so that no other memory can
// take its address while the driver knows it.
class PoolUploader::Piece {
 public:
  Piece(const Gpu& gpu, Buffer memory) : gpu_(gpu), memory_(std::move(memory)) {
    const Gpu::Scope scope(gpu_);
    pinned_ = gpu_.cuda().MemHostRegister_v2(memory_.data(), memory_.size(),
                                             Cuda::kPinnedForAllGpus) == 0;
  }
  Piece(const Piece&) = delete;
  ~Piece() {
    if (!pinned_ || home_.forked()) return;
    const Gpu::Scope scope(gpu_);
    gpu_.cuda().MemHostUnregister(memory_.data());
  }

  bool pinned() const { return pinned_; }
  const std::byte* end() const { return memory_.data() + memory_.size(); }

 private:
  const Gpu& gpu_;
  const Buffer memory_;
  const HomeProcess home_;
  bool pinned_ = false;
};

PoolUploader::Pieces PoolUploader::Pin(const Gpu& gpu,
                                       std::span<const std::byte> bytes) {
  const MutexLock lock(mutex_);
  std::erase_if(by_address_, [](const auto& entry) {
    return !BlockPool::RegionAround(entry.first).has_value();
  });
  const std::optional<Buffer> region = BlockPool::RegionAround(bytes.data());
  if (!region) return {};
  const size_t begin = bytes.data() - region->data();
  const size_t end = begin + bytes.size();
  if (end > region->size()) return {};
  Pieces pieces;
  for (size_t at = begin - begin % kPieceBytes; at < end; at += kPieceBytes) {
    std::shared_ptr<const Piece>& piece = by_address_[region->data() + at];
    if (piece == nullptr) {
      piece = std::make_shared<Piece>(
          gpu, region->Slice(at, std::min(kPieceBytes, region->size() - at)));
    }
    if (!piece->pinned()) return {};
    pieces.push_back(piece);
  }
  return pieces;
}

absl::StatusOr<bool> PoolUploader::Upload(const Gpu& gpu,
                                          std::span<const std::byte> from,
                                          std::byte* to, Cuda::Stream* stream) {
  const Pieces pieces = Pin(gpu, from);
  if (pieces.empty()) return false;
  const Gpu::Scope scope(gpu);
  const Cuda& cuda = gpu.cuda();
  absl::Status status;
  for (const auto& piece : pieces) {
    const size_t size =
        std::min<size_t>(from.size(), piece->end() - from.data());
    status.Update(cuda.Check(cuda.MemcpyAsync(to, from.data(), size, stream)));
    from = from.subspan(size);
    to += size;
  }
  status.Update(cuda.Check(cuda.StreamSynchronize(stream)));
  AG_RETURN_IF_ERROR(status);
  return true;
}

}  // namespace aethergraph
