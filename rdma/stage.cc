#include "rdma/stage.h"

#include <algorithm>
#include <cstring>

#include "engine/base/status.h"
#include "rdma/lost_slot.h"

namespace aethergraph {
namespace {

class MemoryFeed final : public Feed {
 public:
  MemoryFeed(std::span<const std::byte> slots, size_t slot_bytes, Stage& stage)
      : slots_(slots), slot_bytes_(slot_bytes), stage_(stage) {}

  absl::Status Start(WantedRows wanted, size_t part, std::byte*) override {
    const auto next = slots_.first(wanted.size() * slot_bytes_);
    slots_ = slots_.subspan(next.size());
    return stage_.Load(part, next);
  }

  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  std::span<const std::byte> slots_;
  const size_t slot_bytes_;
  Stage& stage_;
};

}  // namespace

std::byte* Stage::MarkUnwritten(std::byte* slots, size_t count,
                                size_t slot_bytes) {
  auto* const words = reinterpret_cast<uint64_t*>(slots);
  const size_t slot_words = slot_bytes / sizeof(uint64_t);
  for (size_t i = 0; i < count; ++i) {
    words[i * slot_words] = kUnwrittenMark;
    words[(i + 1) * slot_words - 1] = kUnwrittenMark;
  }
  return slots;
}

absl::Status Stage::LostSlots() const {
  return Corrupt("the card reported reads as complete that never arrived in ",
                 Describe());
}

absl::StatusOr<GatheredRows> NewRows(Stage& stage,
                                     const RowAllocator& allocator, DType dtype,
                                     const Shape& shape) {
  if (!allocator) return stage.NewRows(dtype, shape);
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  AG_ASSIGN_OR_RETURN(std::byte* const address, allocator(dtype, shape));
  return GatheredRows{{dtype, shape, Buffer(nullptr, {address, size})},
                      stage.gpu()};
}

absl::StatusOr<std::vector<WantedRow>> Transfer(Feed& feed, Stage& stage,
                                                WantedRows wanted,
                                                const Array& out) {
  const size_t slot_bytes = SlotBytes(out.row_bytes());
  const size_t step = feed.SlotsPerFill(
      std::min(Stage::kMaxPartSlots, stage.part_bytes() / slot_bytes));
  WantedRows arriving;
  for (size_t turn = 0; !wanted.empty() || !arriving.empty(); ++turn) {
    const WantedRows next = wanted.first(std::min(step, wanted.size()));
    wanted = wanted.subspan(next.size());
    if (!next.empty()) {
      const size_t part = turn % Stage::kParts;
      AG_ASSIGN_OR_RETURN(std::byte* const address,
                          stage.Acquire(part, next.size(), slot_bytes));
      AG_RETURN_IF_ERROR(feed.Start(next, part, address));
    }
    if (!arriving.empty()) {
      AG_RETURN_IF_ERROR(feed.Finish());
      AG_RETURN_IF_ERROR(
          stage.Compact((turn - 1) % Stage::kParts, arriving, out));
    }
    arriving = next;
  }
  return stage.TakeTorn();
}

absl::StatusOr<std::vector<WantedRow>> Transfer(
    std::span<const std::byte> slots, Stage& stage, WantedRows wanted,
    const Array& out) {
  const size_t slot_bytes = SlotBytes(out.row_bytes());
  if (slots.size() != wanted.size() * slot_bytes) {
    return Invalid(wanted.size(), " slots do not take ", slots.size(),
                   " bytes");
  }
  MemoryFeed feed(slots, slot_bytes, stage);
  return Transfer(feed, stage, wanted, out);
}

std::vector<uint64_t> MakeSlots(const Array& rows, WantedRows wanted) {
  const size_t row_bytes = rows.row_bytes();
  const size_t words = RowWords(row_bytes);
  std::vector<uint64_t> slots(wanted.size() * SlotWords(row_bytes));
  for (size_t i = 0; i < wanted.size(); ++i) {
    uint64_t* const row = &slots[i * SlotWords(row_bytes) + 1];
    std::memcpy(row, rows.data.data() + i * row_bytes, row_bytes);
    row[words] = RowChecksum(0, wanted[i].id, row, words);
  }
  return slots;
}

}  // namespace aethergraph
