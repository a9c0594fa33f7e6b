#include "cuda/pool_upload.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "engine/base/mutex.h"
#include "engine/base/status.h"
#include "engine/memory/block_pool.h"
#include "engine/os/process.h"

namespace aethergraph {
namespace {

// The driver cannot extend a pinned range, nor copy across two of them. So a
// pool is pinned, and copied from, in pieces of this size.
constexpr size_t kPieceBytes = size_t{32} << 20;

// A piece of a pool. It keeps the pool's mapping, so that no other memory can
// take its address while the driver knows it.
class Piece {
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

 private:
  const Gpu& gpu_;
  const Buffer memory_;
  const HomeProcess home_;
  bool pinned_ = false;
};

struct Pieces {
  const HomeProcess home;
  Mutex mutex;
  std::map<const std::byte*, Piece> by_address ABSL_GUARDED_BY(mutex);
};

Pieces& AllPieces() {
  static absl::NoDestructor<Pieces> pieces;
  return *pieces;
}

}  // namespace

absl::StatusOr<bool> UploadFromPool(const Gpu& gpu,
                                    std::span<const std::byte> from,
                                    std::byte* to, Cuda::Stream* stream) {
  Pieces& pieces = AllPieces();
  const MutexLock lock(pieces.mutex);
  std::erase_if(pieces.by_address, [](const auto& entry) {
    return !BlockPool::RegionAround(entry.first).has_value();
  });
  const std::optional<Buffer> region = BlockPool::RegionAround(from.data());
  if (!region) return false;
  const size_t begin = from.data() - region->data();
  const size_t end = begin + from.size();
  for (size_t at = begin - begin % kPieceBytes; at < end; at += kPieceBytes) {
    const Buffer piece =
        region->Slice(at, std::min(kPieceBytes, region->size() - at));
    const auto entry =
        pieces.by_address.try_emplace(piece.data(), gpu, piece).first;
    if (!entry->second.pinned()) return false;
  }
  const Gpu::Scope scope(gpu);
  const Cuda& cuda = gpu.cuda();
  absl::Status status;
  for (size_t at = begin; at < end && status.ok();) {
    const size_t size = std::min(end - at, kPieceBytes - at % kPieceBytes);
    status = cuda.Check(
        cuda.MemcpyAsync(to + (at - begin), region->data() + at, size, stream));
    at += size;
  }
  status.Update(cuda.Check(cuda.StreamSynchronize(stream)));
  AG_RETURN_IF_ERROR(status);
  return true;
}

void UnpinPools() {
  Pieces& pieces = AllPieces();
  if (pieces.home.forked()) return;  // The mutex may be held for ever.
  const MutexLock lock(pieces.mutex);
  pieces.by_address.clear();
}

}  // namespace aethergraph
