#include "rdma/gpu_stage.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "cuda/gpu.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "rdma/gpu_compactor.h"
#include "rdma/lost_slot.h"

namespace aethergraph {
namespace {

// The kernel's input and output for one part. The kernel reads `wanted` and
// writes `torn` and `any_lost`, which are rarely used, straight in the host's
// pinned memory. It counts in the GPU's copy of `torn_count`, which is then
// copied to the host.
struct Lists {
  std::array<WantedRow, Stage::kMaxPartSlots> wanted;
  std::array<WantedRow, Stage::kMaxPartSlots> torn;
  uint32_t torn_count;
  uint32_t any_lost;
};

// It has one buffer on the GPU and one on the host, with the same layout: the
// slots of all parts, and then the Lists of all parts.
//
// The host cannot write to the GPU's buffer. So if the card writes there, the
// GPU fills each part with kUnwrittenMark at the start, and after each use.
class GpuStage final : public Stage {
 public:
  GpuStage(const GpuCompactor& compactor, size_t part_bytes, bool direct)
      : compactor_(compactor),
        gpu_(compactor.gpu()),
        cuda_(gpu_.cuda()),
        part_bytes_(part_bytes),
        direct_(direct) {}

  ~GpuStage() override {
    const Gpu::Scope scope(gpu_);
    if (stream_ != nullptr) {
      cuda_.StreamSynchronize(stream_);
      cuda_.StreamDestroy_v2(stream_);
    }
    for (const Part& part : parts_) {
      if (part.done != nullptr) cuda_.EventDestroy_v2(part.done);
    }
    cuda_.MemFree_v2(on_gpu_);
    cuda_.MemFreeHost(on_host_);
  }

  absl::Status Open() {
    // The size of a page on the GPU, to which a dma-buf is aligned.
    const size_t bytes =
        RoundUp(kParts * (part_bytes_ + sizeof(Lists)), kHugePage);
    const Gpu::Scope scope(gpu_);
    AG_RETURN_IF_ERROR(
        cuda_.Check(cuda_.StreamCreate(&stream_, Cuda::kNonBlockingStream)));
    for (Part& part : parts_) {
      AG_RETURN_IF_ERROR(
          cuda_.Check(cuda_.EventCreate(&part.done, Cuda::kUntimedEvent)));
    }
    AG_RETURN_IF_ERROR(cuda_.Check(cuda_.MemAlloc_v2(&on_gpu_, bytes)));
    AG_RETURN_IF_ERROR(cuda_.Check(cuda_.MemHostAlloc(&on_host_, bytes, 0)));
    AG_RETURN_IF_ERROR(Set(on_gpu_, 0, bytes));
    AG_RETURN_IF_ERROR(Set(on_gpu_, kMark, kParts * part_bytes_));
    return cuda_.Check(cuda_.StreamSynchronize(stream_));
  }

  int gpu() const override { return gpu_.ordinal(); }
  size_t part_bytes() const override { return part_bytes_; }

  absl::StatusOr<Device::Registration> Register(const Device& device) override {
    const std::span slots(Slots(direct_ ? on_gpu_ : on_host_, 0),
                          kParts * part_bytes_);
    if (!direct_) return device.Register(slots, Device::Access::kLocal);
    const Gpu::Scope scope(gpu_);
    if (int fd = -1;
        cuda_.MemGetHandleForAddressRange(&fd, on_gpu_, slots.size(),
                                          Cuda::kDmaBufHandle, 0) == 0) {
      description_ = "GPU memory, by dma-buf";
      if (auto done = device.Register(slots, Descriptor(fd)); done.ok()) {
        return done;
      }
    }
    const unsigned on = 1;
    cuda_.PointerSetAttribute(&on, Cuda::kPointerSyncMemops, on_gpu_);
    description_ = "GPU memory, by nvidia-peermem";
    if (auto done = device.Register(slots, Device::Access::kLocal); done.ok()) {
      return done;
    }
    return absl::FailedPreconditionError(
        "the card can reach the GPU's memory neither by dma-buf nor by "
        "nvidia-peermem");
  }

  std::string_view Describe() const override { return description_; }

  absl::StatusOr<GatheredRows> NewRows(DType dtype,
                                       const Shape& shape) override {
    return compactor_.NewRows(dtype, shape, stream_);
  }

  absl::StatusOr<std::byte*> Acquire(size_t part, size_t count,
                                     size_t slot_bytes) override {
    AG_RETURN_IF_ERROR(Collect(part));
    parts_[part].on_host = !direct_;
    return direct_ ? Slots(on_gpu_, part)
                   : MarkUnwritten(Slots(on_host_, part), count, slot_bytes);
  }

  absl::Status Load(size_t part, std::span<const std::byte> slots) override {
    std::ranges::copy(slots, Slots(on_host_, part));
    parts_[part].on_host = true;
    return absl::OkStatus();
  }

  // The kernel is launched after the host has seen the reads complete, which is
  // what orders it after the card's writes.
  absl::Status Compact(size_t part, WantedRows wanted,
                       const Array& out) override {
    const Gpu::Scope scope(gpu_);
    Lists* const host_lists = ListsOf(on_host_, part);
    Lists* const gpu_lists = ListsOf(on_gpu_, part);
    std::ranges::copy(wanted, host_lists->wanted.begin());
    host_lists->any_lost = 0;
    const size_t bytes = wanted.size() * SlotBytes(out.row_bytes());
    if (parts_[part].on_host) {
      AG_RETURN_IF_ERROR(
          Copy(Slots(on_gpu_, part), Slots(on_host_, part), bytes));
    }
    AG_RETURN_IF_ERROR(compactor_.Launch(
        {Slots(on_gpu_, part), &host_lists->wanted,
         static_cast<uint32_t>(wanted.size()),
         static_cast<uint32_t>(out.row_bytes()), out.data.data(),
         &gpu_lists->torn_count, &host_lists->torn, &host_lists->any_lost},
        stream_));
    if (direct_) AG_RETURN_IF_ERROR(Set(Slots(on_gpu_, part), kMark, bytes));
    AG_RETURN_IF_ERROR(Copy(&host_lists->torn_count, &gpu_lists->torn_count,
                            sizeof(uint32_t)));
    parts_[part].busy = true;
    return cuda_.Check(cuda_.EventRecord(parts_[part].done, stream_));
  }

  absl::StatusOr<std::vector<WantedRow>> TakeTorn() override {
    for (size_t part = 0; part < kParts; ++part) {
      AG_RETURN_IF_ERROR(Collect(part));
    }
    std::vector<WantedRow> torn = std::exchange(torn_, {});
    if (std::exchange(any_lost_, false)) return LostSlots();
    return torn;
  }

 private:
  static constexpr auto kMark = static_cast<uint32_t>(kUnwrittenMark);

  struct Part {
    Cuda::Event* done = nullptr;
    bool busy = false;     // Its kernel is launched, and not yet collected.
    bool on_host = false;  // Its slots are in the host's buffer.
  };

  std::byte* Slots(void* memory, size_t part) const {
    return static_cast<std::byte*>(memory) + part * part_bytes_;
  }
  Lists* ListsOf(void* memory, size_t part) const {
    return reinterpret_cast<Lists*>(Slots(memory, kParts)) + part;
  }

  absl::Status Copy(void* to, const void* from, size_t bytes) const {
    return cuda_.Check(cuda_.MemcpyAsync(to, from, bytes, stream_));
  }

  absl::Status Set(void* to, uint32_t value, size_t bytes) const {
    return cuda_.Check(
        cuda_.MemsetD32Async(to, value, bytes / sizeof(value), stream_));
  }

  // Waits for the part's kernel, and takes its torn rows.
  absl::Status Collect(size_t part) {
    if (!std::exchange(parts_[part].busy, false)) return absl::OkStatus();
    const Gpu::Scope scope(gpu_);
    AG_RETURN_IF_ERROR(cuda_.Check(cuda_.EventSynchronize(parts_[part].done)));
    const Lists& lists = *ListsOf(on_host_, part);
    if (lists.torn_count == 0) return absl::OkStatus();
    torn_.insert(torn_.end(), lists.torn.begin(),
                 lists.torn.begin() + lists.torn_count);
    any_lost_ |= lists.any_lost != 0;
    return Set(&ListsOf(on_gpu_, part)->torn_count, 0, sizeof(uint32_t));
  }

  const GpuCompactor& compactor_;
  const Gpu& gpu_;
  const Cuda& cuda_;
  const size_t part_bytes_;
  const bool direct_;  // The card writes straight to the GPU's buffer.
  Cuda::Stream* stream_ = nullptr;
  void* on_gpu_ = nullptr;
  void* on_host_ = nullptr;  // Pinned, so the GPU can reach it.
  std::string_view description_ =
      direct_ ? "GPU memory" : "pinned host memory, copied to the GPU";
  std::array<Part, kParts> parts_;
  std::vector<WantedRow> torn_;
  bool any_lost_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stage>> NewGpuStage(size_t part_bytes, int gpu,
                                                   bool gpu_direct) {
  AG_ASSIGN_OR_RETURN(const GpuCompactor* compactor, GpuCompactor::Get(gpu));
  auto stage = std::make_unique<GpuStage>(*compactor, part_bytes, gpu_direct);
  AG_RETURN_IF_ERROR(stage->Open());
  return stage;
}

}  // namespace aethergraph
