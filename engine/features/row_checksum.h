// The checksum in the tail of a FeatureTable slot. It lets a reader that cannot
// order its loads, such as a single RDMA READ, reject a torn row, or an intact
// row of another version or node.
//
// The checksum is a key, made from the version and the node id, plus one hash
// for each 64-bit word of the row, which depends on the key and the word's
// index. Addition commutes, so vector lanes or the threads of a warp can each
// hash some of the words and add their parts in any order.
//
// NVRTC also compiles this file for the GPU, so it may include only <cstdint>
// and scramble.h.

#ifndef AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
#define AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_

#include <cstdint>

#include "engine/base/scramble.h"

namespace aethergraph {

// The number of 64-bit words in a row, which is padded with zeros, and in its
// slot, which adds a head and a tail.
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

// What a reader's copy of a slot turned out to hold.
enum class SlotState : uint8_t {
  kWhole,  // An intact row.
  // The slot had never been written when its head was read. The row is
  // therefore zeros, whatever a first write has since put between head and
  // tail.
  kBlank,
  kTorn,  // The copy overlapped a write, and must be read again.
};

// Classifies a copy of a slot. `checksum` is the RowChecksum of the copied
// words, with `head` as the version.
constexpr SlotState SlotStateOf(uint64_t head, uint64_t tail,
                                uint64_t checksum) {
  if (head % 2 == 0 && tail == checksum) return SlotState::kWhole;
  return (head | tail) == 0 ? SlotState::kBlank : SlotState::kTorn;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_ROW_CHECKSUM_H_
