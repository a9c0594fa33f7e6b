#include "engine/sampling/labor_draw.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/base/isa.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

constexpr size_t kLanes = 16;
using Lanes = Vector<uint32_t, kLanes>;
using Bits [[clang::ext_vector_type(kLanes)]] = bool;

// Replaces nodes with their keys. It is a bijection, so only the parallel edges
// of a row have equal keys.
[[gnu::always_inline]] inline void ToKeys(auto& nodes, uint64_t seed) {
  nodes = (nodes ^ static_cast<uint32_t>(seed)) * 0x9e3779b1U;
  nodes =
      ((nodes ^ nodes >> 16) + static_cast<uint32_t>(seed >> 32)) * 0x85ebca6bU;
  nodes = (nodes ^ nodes >> 13) * 0xc2b2ae35U;
  nodes ^= nodes >> 16;
}

// A candidate is a neighbor's key above its shuffled offset in the row, which
// decides among parallel edges.
constexpr uint32_t kShuffle = 0x9e3779b1;
constexpr uint32_t kUnshuffle = 0x0e8b2f51;
static_assert(kShuffle * kUnshuffle == 1);

constexpr uint64_t Candidate(uint32_t key, uint32_t offset, uint64_t seed) {
  const uint32_t shuffled =
      (offset ^ static_cast<uint32_t>(seed >> 16)) * kShuffle;
  return uint64_t{key} << 32 | shuffled;
}

constexpr uint32_t OffsetOf(uint64_t candidate, uint64_t seed) {
  return (static_cast<uint32_t>(candidate) * kUnshuffle) ^
         static_cast<uint32_t>(seed >> 16);
}

// Lists the candidates whose keys are at most `limit`, and returns their
// number.
[[gnu::always_inline]] inline size_t ListCandidates(
    std::span<const NodeId> neighbors, uint64_t seed, uint32_t limit,
    uint64_t* candidates) {
  size_t count = 0;
  for (size_t i = 0; neighbors.size() < kLanes && i < neighbors.size(); ++i) {
    uint32_t key = neighbors[i];
    ToKeys(key, seed);
    candidates[count] = Candidate(key, i, seed);
    count += key <= limit ? 1 : 0;
  }
  for (size_t i = 0; neighbors.size() >= kLanes && i < neighbors.size();
       i += kLanes) {
    // The last group overlaps the one before it.
    const size_t first = std::min(i, neighbors.size() - kLanes);
    Lanes keys;
    std::memcpy(&keys, &neighbors[first], sizeof(keys));
    ToKeys(keys, seed);
    const uint32_t small =
        std::bit_cast<uint16_t>(__builtin_convertvector(keys <= limit, Bits));
    for (uint32_t rest = small >> (i - first); rest != 0; rest &= rest - 1) {
      const size_t offset = i + std::countr_zero(rest);
      candidates[count++] = Candidate(keys[offset - first], offset, seed);
    }
  }
  return count;
}

}  // namespace

absl::Status DrawSmallestKeys(std::span<const NodeId> neighbors, uint64_t first,
                              uint64_t fanout, uint64_t key_seed,
                              uint64_t* positions, Scratch<uint64_t>& memory) {
  AG_RETURN_IF_ERROR(memory.Resize(neighbors.size()));
  uint64_t* const candidates = memory.data();
  Vectorized([=](auto) {
    // Keys are uniform, so a limit that is a little above the expected one
    // nearly always leaves enough candidates, and few more.
    const auto wanted = static_cast<double>(fanout);
    double share = (wanted + 2 * std::sqrt(wanted) + 1) /
                   static_cast<double>(neighbors.size());
    size_t count = 0;
    while (count < fanout) {
      const auto limit =
          static_cast<uint32_t>(std::min(share, 1.0) * UINT32_MAX);
      count = ListCandidates(neighbors, key_seed, limit, candidates);
      share *= 2;
    }
    constexpr size_t kWorthPartitioning = 128;
    if (count > kWorthPartitioning) {
      std::nth_element(candidates, candidates + fanout, candidates + count);
      std::ranges::transform(
          candidates, candidates + fanout, positions,
          [=](uint64_t one) { return first + OffsetOf(one, key_seed); });
      std::sort(positions, positions + fanout);
      return;
    }
    // Counting the smaller candidates has no branch to mispredict.
    constexpr size_t kGroup = 8;
    std::fill_n(candidates + count, kGroup, UINT64_MAX);
    for (size_t i = 0, taken = 0; i < count; ++i) {
      Vector<int64_t, kGroup> smaller = {};
      for (size_t j = 0; j < count; j += kGroup) {
        Vector<uint64_t, kGroup> others;
        std::memcpy(&others, candidates + j, sizeof(others));
        smaller -= others < candidates[i];
      }
      positions[taken] = first + OffsetOf(candidates[i], key_seed);
      taken += std::cmp_less(__builtin_reduce_add(smaller), fanout) ? 1 : 0;
    }
  });
  return absl::OkStatus();
}

}  // namespace aethergraph
