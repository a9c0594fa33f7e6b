#include "rdma/host_stage.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/base/isa.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "rdma/lost_slot.h"

namespace aethergraph {
namespace {

[[gnu::always_inline]] inline SlotState CompactSlot(
    const uint64_t* __restrict slot, uint32_t id, size_t row_bytes,
    std::byte* __restrict out) {
  const uint64_t* const row = slot + 1;
  const size_t full = row_bytes / sizeof(uint64_t);
  const uint64_t key = ChecksumKey(slot[0], id);
  uint64_t sum = key;
  // Rows are short, so a loop of several vectors at a time would seldom run.
#pragma clang loop interleave_count(1)
  for (size_t i = 0; i < full; ++i) {
    sum += ChecksumTerm(key, i, row[i]);
    std::memcpy(out + i * sizeof(uint64_t), &row[i], sizeof(uint64_t));
  }
  if (const size_t rest = row_bytes % sizeof(uint64_t); rest != 0) {
    sum += ChecksumTerm(key, full, row[full]);
    std::memcpy(out + row_bytes - rest, &row[full], rest);
  }
  return SlotStateOf(slot[0], row[RowWords(row_bytes)], sum);
}

class HostStage final : public Stage {
 public:
  HostStage(Buffer memory, BlockPool& pool)
      : memory_(std::move(memory)), pool_(pool) {}

  int gpu() const override { return GatheredRows::kHost; }
  size_t part_bytes() const override { return memory_.size() / kParts; }

  absl::StatusOr<Device::Registration> Register(const Device& device) override {
    return device.Register(memory_.bytes(), Device::Access::kLocal);
  }

  std::string_view Describe() const override { return "host memory"; }

  absl::StatusOr<GatheredRows> NewRows(DType dtype,
                                       const Shape& shape) override {
    AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
    AG_ASSIGN_OR_RETURN(Buffer data, pool_.Allocate(size));
    return GatheredRows{{dtype, shape, std::move(data)}};
  }

  absl::StatusOr<std::byte*> Acquire(size_t part, size_t count,
                                     size_t slot_bytes) override {
    return MarkUnwritten(Part(part), count, slot_bytes);
  }

  absl::Status Load(size_t part, std::span<const std::byte> slots) override {
    std::ranges::copy(slots, Part(part));
    return absl::OkStatus();
  }

  absl::Status Compact(size_t part, WantedRows wanted,
                       const Array& out) override {
    any_lost_ |= CompactSlots(reinterpret_cast<const uint64_t*>(Part(part)),
                              wanted, out.row_bytes(), out.data.data(), torn_);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<WantedRow>> TakeTorn() override {
    std::vector<WantedRow> torn = std::exchange(torn_, {});
    if (std::exchange(any_lost_, false)) return LostSlots();
    return torn;
  }

 private:
  std::byte* Part(size_t part) const {
    return memory_.data() + part * part_bytes();
  }

  const Buffer memory_;
  BlockPool& pool_;
  std::vector<WantedRow> torn_;
  bool any_lost_ = false;
};

}  // namespace

bool CompactSlots(const uint64_t* slots, WantedRows wanted, size_t row_bytes,
                  std::byte* out, std::vector<WantedRow>& torn) {
  bool any_lost = false;
  Vectorized([&](auto) {
    for (const uint64_t* slot = slots; const WantedRow row : wanted) {
      std::byte* const place = out + row.position * row_bytes;
      const SlotState state = CompactSlot(slot, row.id, row_bytes, place);
      if (state == SlotState::kBlank) std::memset(place, 0, row_bytes);
      if (state == SlotState::kTorn) {
        torn.push_back(row);
        any_lost |= IsLost(slot[0], slot[1 + RowWords(row_bytes)]);
      }
      slot += SlotWords(row_bytes);
    }
  });
  return any_lost;
}

absl::StatusOr<std::unique_ptr<Stage>> NewHostStage(size_t part_bytes,
                                                    BlockPool& pool) {
  AG_ASSIGN_OR_RETURN(Buffer memory, Allocate(Stage::kParts * part_bytes));
  return std::make_unique<HostStage>(std::move(memory), pool);
}

}  // namespace aethergraph
