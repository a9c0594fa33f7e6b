// Random numbers whose values are part of the product: the same seed gives the
// same batch everywhere, which no std:: distribution promises.

#ifndef AETHERGRAPH_ENGINE_BASE_RANDOM_H_
#define AETHERGRAPH_ENGINE_BASE_RANDOM_H_

#include <cstdint>
#include <random>

namespace aethergraph {

// SplitMix64's finaliser, a bijection in which every input bit reaches every
// output bit.
constexpr uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// SplitMix64 (Steele, Lea and Flood, OOPSLA 2014).
class Random {
 public:
  explicit constexpr Random(uint64_t seed) : state_(seed) {}

  constexpr uint64_t Next() { return Scramble(state_ += 0x9e3779b97f4a7c15); }

  // A number below `bound`, by multiply-shift.
  constexpr uint64_t Below(uint64_t bound) {
    return static_cast<__uint128_t>(Next()) * bound >> 64;
  }

 private:
  uint64_t state_;
};

// The seed of an independent stream, named by a path such as (epoch, batch).
constexpr uint64_t Substream(uint64_t seed, auto... path) {
  ((seed = Random(Random(seed).Next() ^ static_cast<uint64_t>(path)).Next()),
   ...);
  return seed;
}

// For names and tokens, never for sampling.
inline uint64_t Unpredictable() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_RANDOM_H_
