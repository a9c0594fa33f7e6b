// A column that can be written while it is read, each reader seeing its own
// epoch.
//
// It overlays an immutable base column, past whose end rows are zero. Rows that
// have been written are in segments, which never move and take memory only
// where they are used; a write never reads the base. Each such row is a seqlock
// slot of 64-bit words:
//
//   head: version | the row, padded with zeros | tail: RowChecksum
//
// A version is twice the epoch that wrote the row, plus one during the write.
//
// One writer; any number of readers, who take no lock and never retry.
// Invariants:
// 1. Before the writer touches a slot again, the old row is at the front of its
//    undo chain. So a reader who finds the head newer than its epoch, odd, or
//    changed after its copy, finds its row in the chain; or, past the chain's
//    end, in the base.
// 2. A reader at epoch e visits only undo records that were replaced after e.
//    So a record is freed once the oldest reader reaches the epoch that
//    replaced it, and the pointer to it, left dangling, is never followed.

#ifndef AETHERGRAPH_ENGINE_FEATURES_FEATURE_TABLE_H_
#define AETHERGRAPH_ENGINE_FEATURES_FEATURE_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/memory/array.h"

namespace aethergraph {

class FeatureTable {
 public:
  static constexpr uint64_t kMaxRows = uint64_t{1} << 36;

  // `base` has rows of `row_bytes`, or none.
  static absl::StatusOr<std::unique_ptr<FeatureTable>> Create(Array base,
                                                              size_t row_bytes);

  // One that needs no base, because it has those rows in its slots, as of epoch
  // 0. A slot that is all zeros then means a row of zeros.
  static absl::StatusOr<std::unique_ptr<FeatureTable>> Resident(
      const Array& rows, size_t row_bytes);

  const Array& base() const { return base_; }
  bool resident() const { return resident_; }

  // Copies the rows as of `epoch`, which is pinned, to `out`.
  template <class Id>
  void Gather(std::span<const Id> ids, uint64_t epoch,
              std::span<std::byte> out) const;

  // The same for one row. If that is the base's, copies nothing and says so.
  bool ReadUnlessBase(uint64_t id, uint64_t epoch, std::byte* out) const;

  // Sets a row as of `epoch`, which is later than any reader's.
  absl::Status Write(uint64_t id, std::span<const std::byte> row,
                     uint64_t epoch);

  // Frees the old rows that no reader from `oldest` on needs.
  void Reclaim(uint64_t oldest);

  // The slot as it is now, or nothing if the row has never been written.
  std::span<const uint64_t> Slot(uint64_t id) const;

  // All the slots of a segment, which hold the ids from index * segment_rows()
  // on; or nothing if none of them has been written.
  std::span<uint64_t> SegmentSlots(uint64_t index) const;
  uint64_t segment_rows() const { return uint64_t{1} << segment_bits_; }

  // Of the written rows and undo records. For the writer.
  uint64_t bytes() const;

 private:
  struct Undo {
    uint64_t version;
    uint64_t replaced_at;  // An epoch.
    const Undo* older;
    std::vector<uint64_t> row;
  };

  struct Segment {
    Buffer memory;  // The slots, and then these two.
    std::span<const Undo*> chains;
    std::span<uint64_t> written;  // A bit a row, set after its first write.
    size_t rows_written = 0;
  };

  FeatureTable(Array base, size_t row_bytes, int segment_bits,
               Buffer directory);

  Segment*& SegmentOf(uint64_t id) const {
    return directory_.As<Segment*>()[id >> segment_bits_];
  }
  size_t IndexOf(uint64_t id) const {
    return id & ((uint64_t{1} << segment_bits_) - 1);
  }
  uint64_t* SlotIn(const Segment& segment, uint64_t id) const {
    return segment.memory.As<uint64_t>().data() + IndexOf(id) * (words_ + 2);
  }

  // Whether the first `rows` are, for any pinned epoch, just the base.
  bool IsBase(uint64_t rows) const {
    // Any write that an epoch can see came before its pin.
    return rows <= base_.rows() && !written_.load(std::memory_order_relaxed);
  }
  // Where the rows can be read, until this thread's next call: in the base, or
  // in copies.
  template <class Id>
  const std::byte* const* Locate(std::span<const Id> ids, uint64_t epoch) const;
  // Empty past the base's end.
  std::span<const std::byte> BaseRow(uint64_t id) const;
  // Null if the row has never been written.
  const Segment* WrittenSegment(uint64_t id) const;
  bool ReadWritten(uint64_t id, uint64_t epoch, std::byte* out) const;
  absl::StatusOr<Segment*> AddSegment(uint64_t id);
  void MarkWritten(Segment& segment, size_t index);

  const Array base_;
  const size_t row_bytes_;
  const size_t words_;  // Of a row.
  const int segment_bits_;
  const Buffer directory_;  // A pointer for each possible segment.
  std::atomic<bool> written_ = false;
  bool resident_ = false;

  // The writer's.
  std::deque<Segment> segments_;
  uint64_t rows_written_ = 0;
  std::deque<Undo> undo_;  // By `replaced_at`.
  std::vector<uint64_t> padded_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_FEATURE_TABLE_H_
