// The checksum in the tail of a FeatureTable slot. It lets a reader that cannot
// order its loads, such as one RDMA READ, reject a torn row, or a whole one of
// another version or node.
//
// It is the key plus one hash for each 64-bit word, keyed by the word's place.
// Sums commute, so vector lanes or the threads of a warp can each take some
// words and add their parts in any order.
//
// The host and the GPU share this one definition, so it includes only
// <cstdint>.

#ifndef AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
#define AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_

#include <cstdint>

#include "engine/base/scramble.h"

namespace aethergraph {

// Of a row, which is padded with zeros; and of its slot, with head and tail.
constexpr uint64_t RowWords(uint64_t row_bytes) { return (row_bytes + 7) / 8; }
constexpr uint64_t SlotWords(uint64_t row_bytes) {
  return RowWords(row_bytes) + 2;
}

constexpr uint64_t ChecksumKey(uint64_t version, uint64_t id) {
  return Scramble(Scramble(version + kGolden64) ^ id);
}

constexpr uint64_t ChecksumTerm(uint64_t key, uint64_t index, uint64_t word) {
  return Scramble(word + key + (index + 1) * kGolden64);
}

constexpr uint64_t RowChecksum(uint64_t version, uint64_t id,
                               const uint64_t* words, uint64_t count) {
  const uint64_t key = ChecksumKey(version, id);
  uint64_t sum = key;
  for (uint64_t i = 0; i < count; ++i) sum += ChecksumTerm(key, i, words[i]);
  return sum;
}

enum class SlotState : uint8_t {
  kWhole,
  // Not yet written when its head was read, so the row is zeros, whatever a
  // first write has put between head and tail since.
  kBlank,
  kTorn,
};

// `checksum` is that of the words that were read, with the head as version.
constexpr SlotState Judge(uint64_t head, uint64_t tail, uint64_t checksum) {
  if (head % 2 == 0 && tail == checksum) return SlotState::kWhole;
  return (head | tail) == 0 ? SlotState::kBlank : SlotState::kTorn;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
