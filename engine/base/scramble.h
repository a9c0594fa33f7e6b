// An integer hash. NVRTC also compiles this file for the GPU, so it may include
// only <cstdint>.

#ifndef AETHERGRAPH_ENGINE_BASE_SCRAMBLE_H_
#define AETHERGRAPH_ENGINE_BASE_SCRAMBLE_H_

#include <cstdint>

namespace aethergraph {

// 2^64 divided by the golden ratio.
constexpr uint64_t kGolden64 = 0x9e3779b97f4a7c15;

// Hashes `x` with SplitMix64's finaliser, a bijection in which every input bit
// affects every output bit.
constexpr uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_SCRAMBLE_H_
