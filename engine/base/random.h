// A random number generator whose output is the same on every platform, so that
// a seed gives the same batch everywhere. No std:: distribution promises that.

#ifndef AETHERGRAPH_ENGINE_BASE_RANDOM_H_
#define AETHERGRAPH_ENGINE_BASE_RANDOM_H_

#include <cstdint>
#include <random>

#include "engine/base/scramble.h"

namespace aethergraph {

// SplitMix64 (Steele, Lea and Flood, OOPSLA 2014).
class Random {
 public:
  explicit constexpr Random(uint64_t seed) : state_(seed) {}

  constexpr uint64_t Next() { return Scramble(state_ += kGolden64); }

  // Returns a number in [0, bound), by multiply-shift instead of a division.
  constexpr uint64_t Below(uint64_t bound) {
    return static_cast<__uint128_t>(Next()) * bound >> 64;
  }

  // Returns a number in [0, 1).
  constexpr double Fraction() {
    return static_cast<double>(Next() >> 11) * 0x1p-53;
  }

 private:
  uint64_t state_;
};

// Derives the seed of an independent stream from `seed` and some integers that
// identify the stream, as in Substream(seed, epoch, batch).
constexpr uint64_t Substream(uint64_t seed, auto... path) {
  ((seed = Random(Random(seed).Next() ^ static_cast<uint64_t>(path)).Next()),
   ...);
  return seed;
}

// Returns 64 bits from the system's entropy source, for unique names and
// tokens. Sampling must be reproducible, so it never uses this.
inline uint64_t Unpredictable() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_RANDOM_H_
