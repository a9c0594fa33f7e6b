#ifndef AETHERGRAPH_ENGINE_BASE_LANE_MASK_H_
#define AETHERGRAPH_ENGINE_BASE_LANE_MASK_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace aethergraph {

// Takes the result of comparing Vectors of 8 or 16 lanes, and returns a number
// whose bit i is set if the comparison holds in lane i.
[[gnu::always_inline]] inline uint32_t LaneMask(const auto& comparison) {
  constexpr size_t kLanes = sizeof(comparison) / sizeof(comparison[0]);
  static_assert(kLanes == 8 || kLanes == 16);
  using Bits [[clang::ext_vector_type(kLanes)]] = bool;
  return std::bit_cast<std::conditional_t<kLanes == 8, uint8_t, uint16_t>>(
      __builtin_convertvector(comparison, Bits));
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_LANE_MASK_H_
