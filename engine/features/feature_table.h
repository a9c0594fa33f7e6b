// A column that can be written while it is read, and in which each reader sees
// the rows as of its own epoch.
//
// The table overlays an immutable base column. Rows past the base's end are
// zero until they are written. Written rows are stored in segments, which never
// move and take memory only where they are used; a write never reads the base.
// Each written row is a seqlock slot of 64-bit words:
//
//   head: version | the row, padded with zeros | tail: RowChecksum
//
// A version is twice the epoch that wrote the row, plus one during the write.
// In a ragged table, a slot holds the place of the row's bytes in a RowHeap.
//
// There is one writer, and any number of readers, which take no lock and never
// retry. Invariants:
// 1. Before the writer overwrites a row of an earlier epoch, it puts a copy at
//    the front of the slot's undo chain. A reader may find the head newer than
//    its epoch, odd, or changed after its copy. It then takes its row from the
//    chain, or from the base if no record in the chain is old enough.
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
#include "engine/memory/ragged.h"

namespace aethergraph {

class RowHeap;

class FeatureTable {
 public:
  static constexpr uint64_t kMaxRows = uint64_t{1} << 36;

  // Creates a table over `base`, which is empty or has rows of `row_bytes`.
  static absl::StatusOr<std::unique_ptr<FeatureTable>> Create(Array base,
                                                              size_t row_bytes);

  // Creates a resident table: one without a base, which holds a copy of `rows`
  // in its slots as of epoch 0. RDMA readers need this, since they see only
  // slots. In such a table, a slot of all zeros means a row of zeros. The
  // checksum of row i names the node `first_node + i * node_stride`.
  static absl::StatusOr<std::unique_ptr<FeatureTable>> Resident(
      const Array& rows, size_t row_bytes, uint32_t first_node = 0,
      uint32_t node_stride = 1);

  // Creates a table over `base`, which is empty or ragged. It is read only by
  // Find, and its rows past the base's end are empty until they are written.
  static absl::StatusOr<std::unique_ptr<FeatureTable>> Ragged(Array base);

  ~FeatureTable();

  const Array& base() const { return base_; }
  bool resident() const { return resident_; }

  // Copies the rows `ids`, as of `epoch`, to `out`. The caller must have that
  // epoch pinned.
  template <class Id>
  void Gather(std::span<const Id> ids, uint64_t epoch,
              std::span<std::byte> out) const;

  // Sets rows[i] to the bytes of the row ids[i] of a ragged table, as of
  // `epoch`. They are valid for as long as the caller has that epoch pinned.
  template <class Id>
  absl::Status Find(std::span<const Id> ids, uint64_t epoch,
                    std::span<RowSpan> rows) const;

  // Copies one row, as of a pinned `epoch`, to `out` and returns true. If the
  // row at that epoch is the base's, it returns false instead, and the caller
  // must fill `out` from the base.
  bool ReadUnlessBase(uint64_t id, uint64_t epoch, std::byte* out) const;

  // Sets a row as of `epoch`, which must be later than any reader's.
  absl::Status Write(uint64_t id, std::span<const std::byte> row,
                     uint64_t epoch);

  // Spoils the checksum of each slot, so that RDMA readers take no more rows
  // from this table. Readers in this process ignore checksums, and go on.
  void Retire();

  // Whether an RDMA reader may have got anything else for the row than its
  // value at a pinned `epoch`. It counts writes that are not yet published.
  bool OverwrittenAfter(uint64_t id, uint64_t epoch) const;

  // Frees the undo records that no reader at epoch `oldest` or later needs.
  void Reclaim(uint64_t oldest);

  // Returns the row's slot, which the writer may be changing, or an empty span
  // if the row has never been written.
  std::span<const uint64_t> Slot(uint64_t id) const;

  // Returns all the slots of segment `index`, or an empty span if none of them
  // has been written. The segment's first row is index * segment_rows().
  std::span<uint64_t> SegmentSlots(uint64_t index) const;
  uint64_t segment_rows() const { return uint64_t{1} << segment_bits_; }

  // Returns the size of the written rows and the undo records. Only the writer
  // may call it.
  uint64_t bytes() const;
  // Returns about how much memory a checkpoint would free. Unlike bytes(), it
  // counts the whole pages that scattered rows lie on.
  uint64_t memory() const;

 private:
  // An overwritten version of a row, kept for readers at earlier epochs.
  struct Undo {
    uint64_t version;
    uint64_t replaced_at;  // The epoch of the write that replaced it.
    const Undo* older;
    std::vector<uint64_t> row;
  };

  // The storage for segment_rows() consecutive rows.
  struct Segment {
    Buffer memory;  // Holds the slots, then `chains`, then `written`.
    std::span<const Undo*> chains;  // Each row's newest undo record, or null.
    std::span<uint64_t> written;    // One bit per row, set by its first write.
    size_t rows_written = 0;
  };

  FeatureTable(Array base, size_t row_bytes, int segment_bits,
               Buffer segment_table);

  Segment*& SegmentOf(uint64_t id) const {
    return segment_table_.As<Segment*>()[id >> segment_bits_];
  }
  size_t IndexOf(uint64_t id) const {
    return id & ((uint64_t{1} << segment_bits_) - 1);
  }
  uint64_t* SlotIn(const Segment& segment, uint64_t id) const {
    return segment.memory.As<uint64_t>().data() +
           IndexOf(id) * (row_words_ + 2);
  }

  // Whether the base alone holds the first `rows` rows, at every pinned epoch.
  bool CanGatherFromBase(uint64_t rows) const {
    // A relaxed load is enough: every write that a reader may see happened
    // before it pinned its epoch.
    return rows <= base_.rows() &&
           !any_written_.load(std::memory_order_relaxed);
  }
  // Returns the address of each row as of `epoch`: in the base, or in a
  // thread-local copy. The addresses are valid until this thread's next call.
  template <class Id>
  const std::byte* const* Locate(std::span<const Id> ids, uint64_t epoch) const;
  // Returns an empty span if `id` is past the base's end.
  std::span<const std::byte> BaseRow(uint64_t id) const;
  // Returns the row's segment, or null if the row has never been written.
  const Segment* WrittenSegment(uint64_t id) const;
  // Copies the row to `out` and returns true, if it was written by `epoch`.
  bool ReadWritten(uint64_t id, uint64_t epoch, std::byte* out) const;
  absl::Status WriteSlot(uint64_t id, RowSpan row, uint64_t epoch);
  absl::StatusOr<Segment*> AddSegment(uint64_t id);
  void MarkWritten(Segment& segment, size_t index);

  const Array base_;
  const size_t row_bytes_;
  const size_t row_words_;
  const int segment_bits_;
  const Buffer segment_table_;  // A pointer for each possible segment.
  std::atomic<bool> any_written_ = false;
  std::atomic<bool> retired_ = false;
  bool resident_ = false;
  uint32_t first_node_ = 0;  // See Resident.
  uint32_t node_stride_ = 1;

  // Only the writer uses these members.
  std::deque<Segment> segments_;
  uint64_t rows_written_ = 0;
  // Those of them that did not follow a written row, and so may start a page.
  uint64_t scattered_rows_ = 0;
  std::deque<Undo> undo_;  // In ascending order of `replaced_at`.
  std::vector<uint64_t> padded_row_;
  std::unique_ptr<RowHeap> heap_;  // Null unless the table is ragged.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FEATURES_FEATURE_TABLE_H_
