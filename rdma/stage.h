// Slots land in a stage, which checks each and puts its row in place. The stage
// is a ring of parts, so that one is checked while the next is being filled.

#ifndef AETHERGRAPH_RDMA_STAGE_H_
#define AETHERGRAPH_RDMA_STAGE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/features/row_checksum.h"
#include "engine/memory/array.h"
#include "rdma/device.h"
#include "rdma/wanted_row.h"

namespace aethergraph {

using WantedRows = std::span<const WantedRow>;

constexpr size_t SlotBytes(size_t row_bytes) {
  return SlotWords(row_bytes) * sizeof(uint64_t);
}

// The result of a gather. It is complete, so any stream may use it.
struct GatheredRows {
  static constexpr int kHost = -1;

  Array array;
  int gpu = kHost;  // Else the array's address is one on this GPU.
  // On a GPU: name each CUstream that will use the rows. Their memory is then
  // reused only after the work that the stream has when they are released.
  std::function<void(uintptr_t stream)> use_on = nullptr;
};

// For one thread at a time.
class Stage {
 public:
  static constexpr size_t kParts = 4;
  static constexpr size_t kMaxPartSlots = 4096;

  // Each part holds at least one slot for rows of this size.
  static constexpr size_t PartBytesFor(size_t row_bytes) {
    constexpr size_t kUnit = size_t{128} << 10;
    return (SlotBytes(row_bytes) + kUnit - 1) / kUnit * kUnit;
  }

  virtual ~Stage() = default;

  virtual size_t part_bytes() const = 0;

  // Lets the card write to the parts. End the registration before the stage.
  virtual absl::StatusOr<Device::Registration> Register(
      const Device& device) = 0;
  virtual std::string_view Describe() const = 0;

  // Uninitialised.
  virtual absl::StatusOr<GatheredRows> NewRows(DType dtype,
                                               const Shape& shape) = 0;

  // Waits until the part may be filled again, and returns its address.
  virtual absl::StatusOr<std::byte*> Acquire(size_t part) = 0;
  // Fills it from the host's memory, in place of the card.
  virtual absl::Status Load(size_t part, std::span<const std::byte> slots) = 0;

  // Starts on the part, which has a slot for each of `wanted`. The row of a
  // torn slot gets any bytes.
  virtual absl::Status Compact(size_t part, WantedRows wanted,
                               const Array& out) = 0;
  // Waits for all that, and returns the rows that were torn, in any order.
  virtual absl::StatusOr<std::vector<WantedRow>> TakeTorn() = 0;
};

// Where slots come from.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual size_t most_at_once() const { return Stage::kMaxPartSlots; }
  // Starts to fill an acquired part. At most two are under way.
  virtual absl::Status Start(WantedRows wanted, size_t part,
                             std::byte* address) = 0;
  // Waits for the older one.
  virtual absl::Status Finish() = 0;
};

// Brings each wanted row through the stage once, and returns the torn ones.
// `out` has rows of at least a byte.
absl::StatusOr<std::vector<WantedRow>> Transfer(Feed& feed, Stage& stage,
                                                WantedRows wanted,
                                                const Array& out);

// The same for slots that are in the host's memory, end to end.
absl::StatusOr<std::vector<WantedRow>> Transfer(
    std::span<const std::byte> slots, Stage& stage, WantedRows wanted,
    const Array& out);

// Whole slots for `rows`, which has a row for each of `wanted`.
std::vector<uint64_t> Seal(const Array& rows, WantedRows wanted);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_STAGE_H_
