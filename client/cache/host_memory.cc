#include "client/cache/host_memory.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "client/cache/scatter.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/memory/memory.h"
#include "engine/memory/stream_copy.h"

namespace aethergraph {
namespace {

class HostDelivery final : public Delivery {
 public:
  HostDelivery(const Array& cached, size_t row_bytes, Buffer out)
      : cached_(cached), row_bytes_(row_bytes), out_(std::move(out)) {}

  // A step is short, because writers wait for it. It is just large enough for
  // streaming stores, and ends on a cache line.
  size_t step() const override {
    return RoundUp(kStreamingThreshold / row_bytes_ + 1, kCacheLine);
  }

  void Copy(size_t first, const Buffer& slots) override {
    const std::span<const uint32_t> numbers = slots.As<const uint32_t>();
    GatherRows(
        cached_, numbers,
        out_.bytes().subspan(first * row_bytes_, numbers.size() * row_bytes_));
  }

  absl::Status Finish(std::span<const uint32_t> positions, Field fetched,
                      Batch& batch) override {
    if (const size_t rows = out_.size() / row_bytes_; positions.size() < rows) {
      ScatterRows(fetched.array, std::identity(), positions, out_.bytes());
      fetched.array.shape[0] = rows;
      fetched.array.data = out_;
    }
    batch.fields.push_back(std::move(fetched));
    return absl::OkStatus();
  }

 private:
  const Array& cached_;
  const size_t row_bytes_;
  const Buffer out_;
};

class HostSlots final : public Slots {
 public:
  HostSlots(size_t row_bytes, BlockPool& pool)
      : row_bytes_(row_bytes), pool_(pool) {}

  absl::Status Resize(size_t slots) override {
    if (slots > MemoryLimit() / row_bytes_) {
      return OverLimit("the feature cache cannot keep ", slots, " rows of ",
                       row_bytes_, " bytes in ", MemoryLimit(),
                       " bytes of memory: give it a smaller size");
    }
    AG_ASSIGN_OR_RETURN(
        const Buffer data,
        At("the feature cache", Allocate(slots * row_bytes_, Access::kRandom)));
    std::copy_n(cached_.data.data(), std::min(data.size(), cached_.data.size()),
                data.data());
    cached_ = {DType::kUInt8, {slots, row_bytes_}, data};
    return absl::OkStatus();
  }

  absl::Status Write(const Placements& placed, const Array& rows) override {
    ScatterRows(
        rows, [&](size_t i) { return placed.picks[i]; },
        std::span(placed.slots), cached_.data.bytes());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Delivery>> Deliver(size_t rows) override {
    if (rows > LargestResult() / row_bytes_) {
      return OverLimit(rows, " rows of ", row_bytes_,
                       " bytes are over the limit of a third of memory: ask "
                       "for fewer ids, neighbors or attributes");
    }
    AG_ASSIGN_OR_RETURN(Buffer out, pool_.Allocate(rows * row_bytes_));
    return std::make_unique<HostDelivery>(cached_, row_bytes_, std::move(out));
  }

 private:
  const size_t row_bytes_;
  BlockPool& pool_;
  Array cached_;
};

}  // namespace

std::unique_ptr<Slots> HostMemory::NewSlots(size_t row_bytes, BlockPool& pool) {
  return std::make_unique<HostSlots>(row_bytes, pool);
}

}  // namespace aethergraph
