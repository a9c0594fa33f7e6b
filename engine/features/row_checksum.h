// The checksum in the tail of a FeatureTable slot. It lets a reader that cannot
// order its loads, such as one RDMA READ, reject a torn row, or a whole one of
// another version or node.
//
// It is a sum of one hash for each 64-bit word, keyed by the word's place. Sums
// commute, so vector lanes or the threads of a warp can each take some words
// and add their parts in any order.

#ifndef AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
#define AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/base/random.h"

namespace aethergraph {

constexpr uint64_t ChecksumKey(uint64_t version, uint64_t id) {
  return Substream(version, id);
}

constexpr uint64_t ChecksumTerm(uint64_t key, size_t index, uint64_t word) {
  return Scramble(word + key + (index + 1) * 0x9e3779b97f4a7c15);
}

// `words` is the row, padded with zeros.
constexpr uint64_t RowChecksum(uint64_t version, uint64_t id,
                               std::span<const uint64_t> words) {
  const uint64_t key = ChecksumKey(version, id);
  uint64_t sum = key;
  for (size_t i = 0; i < words.size(); ++i) {
    sum += ChecksumTerm(key, i, words[i]);
  }
  return sum;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
