// Runs the kernel's own source on the host, with a thread for each lane of a
// warp. That shows its logic, and under the sanitizers its bounds and
// alignment.

#include <atomic>
#include <barrier>
#include <bit>
#include <numeric>
#include <thread>

#include "rdma/host_stage.h"
#include "tests/support/graphs.h"

namespace {

constexpr uint32_t kWarp = 32;

struct Index {
  uint32_t x;
};

constexpr Index blockDim = {kWarp};
thread_local Index blockIdx;
thread_local Index threadIdx;
std::barrier<>* warp = nullptr;

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names.
#define __device__
#define __global__

int __ffs(uint32_t bits) { return std::countr_zero(bits) + 1; }

uint64_t __shfl_xor_sync(uint32_t, uint64_t value, uint32_t other) {
  static uint64_t values[kWarp];
  values[threadIdx.x] = value;
  warp->arrive_and_wait();
  value = values[threadIdx.x ^ other];
  warp->arrive_and_wait();
  return value;
}
// NOLINTEND(bugprone-reserved-identifier)

uint32_t atomicAdd(uint32_t* counter, uint32_t count) {
  return std::atomic_ref(*counter).fetch_add(count);
}

}  // namespace

#include "rdma/compact.cu"

namespace aethergraph {
namespace {

std::vector<WantedRow> RunKernel(const std::vector<uint64_t>& slots,
                                 WantedRows wanted, uint32_t row_bytes,
                                 uint32_t lanes, std::vector<uint8_t>& out,
                                 uint32_t& any_lost) {
  std::vector<WantedRow> torn(wanted.size());
  uint32_t torn_count = 0;
  std::barrier<> barrier(kWarp);
  warp = &barrier;
  std::vector<std::jthread> threads(kWarp);
  for (uint32_t lane = 0; lane < kWarp; ++lane) {
    threads[lane] = std::jthread([&, lane] {
      threadIdx = {lane};
      for (blockIdx = {0}; blockIdx.x * kWarp / lanes < wanted.size();
           ++blockIdx.x) {
        compact_slots(slots.data(), wanted.data(), wanted.size(), row_bytes,
                      lanes, out.data(), &torn_count, torn.data(), &any_lost);
      }
    });
  }
  threads.clear();
  torn.resize(torn_count);
  return torn;
}

std::vector<uint32_t> Positions(WantedRows rows) {
  std::vector<uint32_t> positions(rows.size());
  std::ranges::transform(rows, positions.begin(), &WantedRow::position);
  std::ranges::sort(positions);
  return positions;
}

TEST(KernelTest, AgreesWithTheHostAtEverySizeAndWidth) {
  constexpr uint32_t kCount = 37;
  std::vector<WantedRow> wanted(kCount);
  for (uint32_t i = 0; i < kCount; ++i) wanted[i] = {~i, i * 5 % kCount};
  for (const uint32_t row_bytes : {1, 6, 8, 12, 67, 400, 2052}) {
    std::vector<uint8_t> bytes(size_t{kCount} * row_bytes);
    std::ranges::iota(bytes, 1);
    std::vector<uint64_t> slots =
        MakeSlots(ArrayOf(DType::kUInt8, bytes, {kCount, row_bytes}), wanted);
    const size_t words = SlotWords(row_bytes);
    slots[0] = 2;
    slots[9 * words - 2] ^= 1;
    slots[20 * words - 1] = 0;  // Blank, with a first write under way.
    slots.back() ^= 1;

    std::vector<uint8_t> expected(bytes.size());
    std::vector<WantedRow> torn;
    CompactSlots(slots.data(), wanted, row_bytes,
                 reinterpret_cast<std::byte*>(expected.data()), torn);
    ASSERT_EQ(torn.size(), 3);
    for (uint32_t lanes = 1; lanes <= kWarp; lanes *= 2) {
      std::vector<uint8_t> out(bytes.size(), 0xee);
      uint32_t any_lost = 0;
      EXPECT_EQ(
          Positions(RunKernel(slots, wanted, row_bytes, lanes, out, any_lost)),
          Positions(torn));
      EXPECT_EQ(out, expected) << row_bytes << " bytes, " << lanes << " lanes";
      EXPECT_EQ(any_lost, 0);
    }
  }
}

TEST(KernelTest, ASlotWithAMarkAtEitherEndIsLost) {
  const WantedRow wanted[] = {{7, 0}};
  for (const std::vector<uint64_t>& slot :
       {std::vector<uint64_t>{kUnwrittenMark, 0, 0}, {0, 0, kUnwrittenMark}}) {
    std::vector<uint8_t> out(8);
    uint32_t any_lost = 0;
    EXPECT_EQ(RunKernel(slot, wanted, 8, 1, out, any_lost).size(), 1);
    EXPECT_EQ(any_lost, 1);
  }
}

}  // namespace
}  // namespace aethergraph
