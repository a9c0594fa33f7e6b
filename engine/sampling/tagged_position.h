// Positions for the edges of rows that are not stored as one stretch of an
// index. They lie above all of the index's own, so one draw can take rows of
// every kind.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_TAGGED_POSITION_H_
#define AETHERGRAPH_ENGINE_SAMPLING_TAGGED_POSITION_H_

#include <cstddef>
#include <cstdint>

namespace aethergraph {

// A row is a stretch of the index, one of PatchedRows, or one of HubRows.
enum class RowKind : uint8_t { kInIndex, kPatched, kHub };

// From the top, a position holds two bits for the kind of row, the row's index
// within its block, and the edge's rank within the row.
struct TaggedPosition {
  static constexpr int kKindShift = 62;
  static constexpr int kRankBits = 48;

  static RowKind KindOf(uint64_t position) {
    return static_cast<RowKind>(position >> kKindShift);
  }
  static TaggedPosition Decode(uint64_t position) {
    return {KindOf(position),
            position % (uint64_t{1} << kKindShift) >> kRankBits,
            position % (uint64_t{1} << kRankBits)};
  }
  uint64_t Encode() const {
    return (static_cast<uint64_t>(kind) << kKindShift) + (row << kRankBits) +
           rank;
  }

  RowKind kind;
  size_t row;
  uint64_t rank;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_TAGGED_POSITION_H_
