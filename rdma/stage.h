// The daemon keeps each row in a slot, between a version and a checksum (see
// docs/rdma.md). A slot is torn if it was read during a write, and then fails
// its checksum.
//
// A stage is the client's buffer that slots are read into. It compacts them:
// it verifies each, and copies the bare row to its position in the result. The
// buffer is a ring of parts, so that one is compacted while the next is filled.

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
#include "engine/os/mapping.h"
#include "rdma/device.h"
#include "rdma/wanted_row.h"

namespace aethergraph {

using WantedRows = std::span<const WantedRow>;

constexpr size_t SlotBytes(size_t row_bytes) {
  return SlotWords(row_bytes) * sizeof(uint64_t);
}

// The result of a gather. No work on it is pending when the gather returns, so
// on a GPU any stream may use it.
struct GatheredRows {
  static constexpr int kHost = -1;

  Array array;
  int gpu = kHost;  // The GPU that holds the array, or kHost.
  // Set only on a GPU. Call it with each CUstream that will use the rows. Once
  // the rows are released, their memory is not reused until those streams have
  // finished the work that they had by then.
  std::function<void(uintptr_t stream)> use_on = nullptr;
};

// Supplies the memory of a result in place of the stage, such as from torch's
// allocator. It returns the address of packed rows on the stage's device,
// aligned to eight bytes, on which no work is pending.
using RowAllocator =
    std::function<absl::StatusOr<std::byte*>(DType dtype, const Shape& shape)>;

// A stage on the host or on a GPU. Only one thread may use it at a time.
class Stage {
 public:
  static constexpr size_t kParts = 4;
  static constexpr size_t kMaxPartSlots = 16384;

  // The size of a part that holds at least one slot for rows of this size.
  static constexpr size_t PartBytesFor(size_t row_bytes) {
    return RoundUp(SlotBytes(row_bytes), size_t{128} << 10);
  }

  virtual ~Stage() = default;

  // The GPU that the stage is on, or GatheredRows::kHost.
  virtual int gpu() const = 0;
  virtual size_t part_bytes() const = 0;

  // Lets the RDMA card write to the parts. Destroy the registration before the
  // stage.
  virtual absl::StatusOr<Device::Registration> Register(
      const Device& device) = 0;
  // Says where the card writes slots, such as "host memory".
  virtual std::string_view Describe() const = 0;

  // Allocates an uninitialised result on the stage's device.
  virtual absl::StatusOr<GatheredRows> NewRows(DType dtype,
                                               const Shape& shape) = 0;

  // Waits until the part may be filled again, and returns its address. Its
  // first `count` slots are then marked as unwritten (see lost_slot.h).
  virtual absl::StatusOr<std::byte*> Acquire(size_t part, size_t count,
                                             size_t slot_bytes) = 0;
  // Fills an acquired part by copying from host memory, instead of by RDMA.
  virtual absl::Status Load(size_t part, std::span<const std::byte> slots) = 0;

  // Starts to compact a part, which holds one slot for each of `wanted`, into
  // `out`. The row of a torn slot is left with arbitrary bytes.
  virtual absl::Status Compact(size_t part, WantedRows wanted,
                               const Array& out) = 0;
  // Waits for every Compact since the last call, and returns the rows whose
  // slots were torn, in any order. Returns DATA_LOSS if a slot was never
  // written.
  virtual absl::StatusOr<std::vector<WantedRow>> TakeTorn() = 0;

 protected:
  // Marks slots in the host's memory as unwritten, and returns `slots`.
  static std::byte* MarkUnwritten(std::byte* slots, size_t count,
                                  size_t slot_bytes);
  // The error of TakeTorn when a slot was never written.
  absl::Status LostSlots() const;
};

// Allocates an uninitialised result: by `allocator` if that is set, and then
// the result does not own its memory, or else by the stage.
absl::StatusOr<GatheredRows> NewRows(Stage& stage,
                                     const RowAllocator& allocator, DType dtype,
                                     const Shape& shape);

// Fills the parts of a stage with slots, by RDMA or from host memory.
class Feed {
 public:
  virtual ~Feed() = default;

  // How many slots each Start should get, if a part has room for `room`.
  virtual size_t SlotsPerFill(size_t room) const { return room; }
  // Starts to fill an acquired part, at `address`, with the slots of `wanted`.
  // At most two fills are in flight at once.
  virtual absl::Status Start(WantedRows wanted, size_t part,
                             std::byte* address) = 0;
  // Waits for the oldest fill in flight.
  virtual absl::Status Finish() = 0;
};

// Reads the slot of each wanted row once, and compacts it into `out`, whose
// rows must not be empty. Returns the rows whose slots were torn.
absl::StatusOr<std::vector<WantedRow>> Transfer(Feed& feed, Stage& stage,
                                                WantedRows wanted,
                                                const Array& out);

// Transfers from `slots` in host memory, which holds one slot for each of
// `wanted`, in that order.
absl::StatusOr<std::vector<WantedRow>> Transfer(
    std::span<const std::byte> slots, Stage& stage, WantedRows wanted,
    const Array& out);

// Wraps each row in a slot with a valid checksum, so that rows that came
// another way can pass through a stage. `rows` has one row for each of
// `wanted`.
std::vector<uint64_t> MakeSlots(const Array& rows, WantedRows wanted);

}  // namespace aethergraph

#endif  // AETHERGRAPH_RDMA_STAGE_H_
