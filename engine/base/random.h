// Random numbers whose values are part of the product: the same seed gives the
// same batch everywhere, which no std:: distribution promises.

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
