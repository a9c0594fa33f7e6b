// Bitmaps in which item i is bit i % 8 of byte i / 8.

#ifndef AETHERGRAPH_ENGINE_BASE_BITMAP_H_
#define AETHERGRAPH_ENGINE_BASE_BITMAP_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace aethergraph {

// An item past the bitmap's end is not marked.
inline bool IsMarked(std::span<const std::byte> bitmap, uint64_t i) {
  return i / 8 < bitmap.size() &&
         (std::to_integer<int>(bitmap[i / 8]) >> i % 8 & 1) != 0;
}

inline void Mark(std::span<std::byte> bitmap, uint64_t i) {
  bitmap[i / 8] |= std::byte{1} << i % 8;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_BITMAP_H_
