// Checks staged slots, copies their rows into place, and lists the torn ones.
//
// `lanes` neighboring threads, a power of two up to a warp, share a slot. Each
// takes every `lanes`th word, so that together they read and write whole
// sectors, and they add up their parts of the checksum by shuffles.

#include "engine/features/row_checksum.h"
#include "rdma/lost_slot.h"
#include "rdma/wanted_row.h"

namespace aethergraph {
namespace {

// Loads that a thread issues before it uses one: memory is the bound, and only
// many loads in flight reach it.
constexpr uint32_t kAhead = 8;

// Rows are packed, so the size of a row is all that its alignment has to go by.
template <class Unit>
__device__ void StoreWord(uint64_t word, uint32_t index, uint32_t row_bytes,
                          uint8_t* row) {
#pragma unroll
  for (uint32_t byte = 0; byte < 8; byte += sizeof(Unit)) {
    const uint32_t offset = 8 * index + byte;
    if (offset >= row_bytes) break;
    *reinterpret_cast<Unit*>(row + offset) =
        static_cast<Unit>(word >> 8 * byte);
  }
}

template <class Unit>
__device__ void Compact(const uint64_t* __restrict__ slots,
                        const WantedRow* __restrict__ wanted, uint32_t count,
                        uint32_t row_bytes, uint32_t lanes,
                        uint8_t* __restrict__ out, uint32_t* torn_count,
                        WantedRow* torn, uint32_t* any_lost) {
  const uint32_t shift = __ffs(lanes) - 1;
  const uint32_t index =
      blockIdx.x * (blockDim.x >> shift) + (threadIdx.x >> shift);
  // Threads past the end stay for the shuffles, with no words.
  const bool active = index < count;
  const uint32_t lane = threadIdx.x & (lanes - 1);
  const uint32_t words = active ? RowWords(row_bytes) : 0;
  const uint64_t* const slot =
      slots + (active ? index : 0) * SlotWords(row_bytes);
  const WantedRow row = wanted[active ? index : 0];
  uint8_t* const place = out + uint64_t{row.position} * row_bytes;
  const uint64_t head = slot[0];
  const uint64_t tail = slot[1 + words];

  uint64_t sum = 0;
  uint64_t key = 0;
  for (uint32_t first = lane; first < words; first += kAhead * lanes) {
    uint64_t loaded[kAhead];
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      if (first + i * lanes < words) loaded[i] = slot[1 + first + i * lanes];
    }
    // Only now, so that those loads do not wait for the head.
    if (first == lane) key = ChecksumKey(head, row.id);
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      const uint32_t word = first + i * lanes;
      if (word >= words) break;
      sum += ChecksumTerm(key, word, loaded[i]);
      StoreWord<Unit>(loaded[i], word, row_bytes, place);
    }
  }
  if (lane == 0) sum += key;
  for (uint32_t other = lanes / 2; other > 0; other /= 2) {
    sum += __shfl_xor_sync(0xffffffff, sum, other);
  }

  const SlotState state = SlotStateOf(head, tail, sum);
  if (state == SlotState::kBlank) {
    for (uint32_t word = lane; word < words; word += lanes) {
      StoreWord<Unit>(0, word, row_bytes, place);
    }
  } else if (state == SlotState::kTorn && active && lane == 0) {
    torn[atomicAdd(torn_count, 1)] = row;
    if (any_lost != nullptr && IsLost(head, tail)) *any_lost = 1;
  }
}

}  // namespace

// `count` and `row_bytes` are above zero, and a block is whole warps.
extern "C" __global__ void compact_slots(const uint64_t* slots,
                                         const WantedRow* wanted,
                                         uint32_t count, uint32_t row_bytes,
                                         uint32_t lanes, uint8_t* out,
                                         uint32_t* torn_count, WantedRow* torn,
                                         uint32_t* any_lost) {
  if (row_bytes % 8 == 0) {
    Compact<uint64_t>(slots, wanted, count, row_bytes, lanes, out, torn_count,
                      torn, any_lost);
  } else if (row_bytes % 4 == 0) {
    Compact<uint32_t>(slots, wanted, count, row_bytes, lanes, out, torn_count,
                      torn, any_lost);
  } else if (row_bytes % 2 == 0) {
    Compact<uint16_t>(slots, wanted, count, row_bytes, lanes, out, torn_count,
                      torn, any_lost);
  } else {
    Compact<uint8_t>(slots, wanted, count, row_bytes, lanes, out, torn_count,
                     torn, any_lost);
  }
}

}  // namespace aethergraph
