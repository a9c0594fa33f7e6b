#include "engine/features/feature_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/features/row_checksum.h"
#include "engine/features/row_heap.h"
#include "engine/memory/memory.h"
#include "engine/memory/stream_copy.h"
#include "engine/os/mapping.h"

namespace aethergraph {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kWordBits = 64;
constexpr size_t kLineWords = kCacheLine / kWord;

// A reader that sees any word of a write must then see its odd head, so words
// are stored with release and loaded with acquire. On x86 those are plain
// moves.
template <class T>
T Load(T& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}
template <class T>
void Store(T& word, std::type_identity_t<T> value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

}  // namespace

absl::StatusOr<std::unique_ptr<FeatureTable>> FeatureTable::Create(
    Array base, size_t row_bytes) {
  // Segments are large because a process may have only so many mappings. Each
  // has at least 2^kFewestBits rows, which bounds the address space that the
  // segment table takes.
  constexpr size_t kSegmentBytes = size_t{32} << 20;
  constexpr int kFewestBits = 8;
  const int segment_bits =
      std::max(kFewestBits,
               std::bit_width(kSegmentBytes / (SlotWords(row_bytes) * kWord)));
  AG_ASSIGN_OR_RETURN(Buffer segment_table,
                      Reserve((kMaxRows >> segment_bits) * sizeof(Segment*)));
  SetPageSize(segment_table.bytes(), PageSize::kSmall);
  return absl::WrapUnique(new FeatureTable(
      std::move(base), row_bytes, segment_bits, std::move(segment_table)));
}

absl::StatusOr<std::unique_ptr<FeatureTable>> FeatureTable::Resident(
    const Array& rows, size_t row_bytes, uint32_t first_node,
    uint32_t node_stride) {
  if (rows.rows() * (SlotWords(row_bytes) + 1) * kWord > MemoryLimit()) {
    return OverLimit("its ", rows.rows(), " rows do not fit in memory");
  }
  AG_ASSIGN_OR_RETURN(std::unique_ptr<FeatureTable> table,
                      Create({}, row_bytes));
  table->resident_ = true;
  table->first_node_ = first_node;
  table->node_stride_ = node_stride;
  const size_t block = kHugePage / (row_bytes * node_stride + 1) + 1;
  std::vector<std::byte> copy;
  for (uint64_t first = 0; first < rows.rows(); first += block) {
    const size_t count = std::min<uint64_t>(block, rows.rows() - first);
    RowSpan bytes =
        rows.data.bytes().subspan(first * row_bytes, count * row_bytes);
    if (rows.strided()) {
      copy.resize(bytes.size());
      std::vector<RowReader::Request> requests(count);
      for (size_t i = 0; i < count; ++i) {
        requests[i] = {first + i, &copy[i * row_bytes]};
      }
      AG_RETURN_IF_ERROR(rows.reader->Read(requests));
      bytes = copy;
    }
    for (size_t i = 0; i < count; ++i) {
      AG_RETURN_IF_ERROR(
          table->Write(first + i, bytes.subspan(i * row_bytes, row_bytes), 0));
    }
  }
  return table;
}

absl::StatusOr<std::unique_ptr<FeatureTable>> FeatureTable::Ragged(Array base) {
  AG_ASSIGN_OR_RETURN(std::unique_ptr<FeatureTable> table,
                      Create(std::move(base), sizeof(RowSpan)));
  table->heap_ = std::make_unique<RowHeap>();
  return table;
}

FeatureTable::~FeatureTable() = default;

FeatureTable::FeatureTable(Array base, size_t row_bytes, int segment_bits,
                           Buffer segment_table)
    : base_(std::move(base)),
      row_bytes_(row_bytes),
      row_words_(RowWords(row_bytes)),
      segment_bits_(segment_bits),
      segment_table_(std::move(segment_table)),
      padded_row_(row_words_) {}

template <class Id>
void FeatureTable::Gather(std::span<const Id> ids, uint64_t epoch,
                          std::span<std::byte> out) const {
  if (out.empty()) return;
  if (CanGatherFromBase(std::ranges::max(ids) + uint64_t{1})) {
    return GatherRows(base_, ids, out);
  }
  // Gather in blocks that are large enough for streaming stores, if the rows
  // are wide enough. A block of a multiple of 64 rows ends on a cache line.
  constexpr size_t kMostRows = 16384;
  size_t block = std::min(kMostRows, kStreamingThreshold / row_bytes_ + 1);
  if (block > kCacheLine) block = RoundUp(block, kCacheLine);
  for (size_t begin = 0; begin < ids.size(); begin += block) {
    const auto part = ids.subspan(begin, std::min(block, ids.size() - begin));
    StreamRows(row_bytes_,
               out.subspan(begin * row_bytes_, part.size() * row_bytes_),
               [rows = Locate(part, epoch)](size_t i) { return rows[i]; });
  }
}

template <class Id>
const std::byte* const* FeatureTable::Locate(std::span<const Id> ids,
                                             uint64_t epoch) const {
  thread_local std::vector<const std::byte*> rows;
  thread_local std::vector<uint32_t> changed;
  thread_local std::vector<std::byte> copies;
  rows.resize(std::max(rows.size(), ids.size()));
  changed.resize(rows.size());
  size_t count = 0;
  for (uint32_t i = 0; i < ids.size(); ++i) {
    rows[i] = BaseRow(ids[i]).data();
    changed[count] = i;
    count += rows[i] == nullptr || WrittenSegment(ids[i]) != nullptr ? 1 : 0;
  }
  // A written row may have to be read a second time, from its undo chain, and
  // streamed output cannot be rewritten. So such rows are copied here first.
  copies.resize(std::max(copies.size(), count * row_bytes_));
  constexpr size_t kGroup = 64;
  std::array<std::span<const uint64_t>, kGroup> slots;
  const size_t words =
      std::min(row_words_ + 2, kLinesAhead * kCacheLine / kWord);
  for (size_t begin = 0; begin < count; begin += kGroup) {
    const std::span group =
        std::span(slots).first(std::min(kGroup, count - begin));
    for (size_t j = begin; auto& slot : group) slot = Slot(ids[changed[j++]]);
    // Prefetch the first line of every slot, then the second, and so on. Slots
    // may be on small pages, and this order overlaps their page-table walks.
    for (size_t at = 0; at < words + kLineWords - 1; at += kLineWords) {
      for (const auto& slot : group) {
        if (!slot.empty()) Prefetch(&slot[std::min(at, words - 1)]);
      }
    }
    for (size_t j = begin; j < begin + group.size(); ++j) {
      std::byte* const copy = &copies[j * row_bytes_];
      if (ReadUnlessBase(ids[changed[j]], epoch, copy)) rows[changed[j]] = copy;
    }
  }
  return rows.data();
}

template void FeatureTable::Gather(std::span<const uint32_t>, uint64_t,
                                   std::span<std::byte>) const;
template void FeatureTable::Gather(std::span<const uint64_t>, uint64_t,
                                   std::span<std::byte>) const;

template <class Id>
absl::Status FeatureTable::Find(std::span<const Id> ids, uint64_t epoch,
                                std::span<RowSpan> rows) const {
  AG_RETURN_IF_ERROR(FindRows(base_, ids, rows));
  // See CanGatherFromBase for why this load may be relaxed.
  if (!any_written_.load(std::memory_order_relaxed)) return absl::OkStatus();
  for (const Id id : ids) Prefetch(Slot(id).data());
  static_assert(std::is_trivially_copyable_v<RowSpan>);
  for (size_t i = 0; i < ids.size(); ++i) {
    RowSpan written;
    if (ReadWritten(ids[i], epoch, reinterpret_cast<std::byte*>(&written))) {
      rows[i] = written;
    }
  }
  return absl::OkStatus();
}

template absl::Status FeatureTable::Find(std::span<const uint32_t>, uint64_t,
                                         std::span<RowSpan>) const;
template absl::Status FeatureTable::Find(std::span<const uint64_t>, uint64_t,
                                         std::span<RowSpan>) const;

bool FeatureTable::ReadUnlessBase(uint64_t id, uint64_t epoch,
                                  std::byte* out) const {
  if (ReadWritten(id, epoch, out)) return true;
  if (id < base_.rows()) return false;
  std::memset(out, 0, row_bytes_);
  return true;
}

bool FeatureTable::ReadWritten(uint64_t id, uint64_t epoch,
                               std::byte* out) const {
  const Segment* segment = WrittenSegment(id);
  if (segment == nullptr) return false;
  uint64_t* const slot = SlotIn(*segment, id);
  if (const uint64_t head = Load(slot[0]); head <= 2 * epoch) {
    for (size_t i = 0; i < row_bytes_ / kWord; ++i) {
      const uint64_t word = Load(slot[1 + i]);
      std::memcpy(out + i * kWord, &word, kWord);
    }
    if (const size_t rest = row_bytes_ % kWord; rest != 0) {
      const uint64_t word = Load(slot[row_words_]);
      std::memcpy(out + row_bytes_ - rest, &word, rest);
    }
    if (Load(slot[0]) == head) return true;
  }
  const Undo* undo = Load(segment->chains[IndexOf(id)]);
  while (undo != nullptr && undo->version > 2 * epoch) undo = undo->older;
  if (undo == nullptr) return false;
  std::memcpy(out, undo->row.data(), row_bytes_);
  return true;
}

absl::Status FeatureTable::Write(uint64_t id, std::span<const std::byte> row,
                                 uint64_t epoch) {
  if (heap_ == nullptr) return WriteSlot(id, row, epoch);
  const RowSpan copy = heap_->Put(id, row, epoch);
  return WriteSlot(id, std::as_bytes(std::span(&copy, 1)), epoch);
}

absl::Status FeatureTable::WriteSlot(uint64_t id, RowSpan row, uint64_t epoch) {
  Segment* segment = Load(SegmentOf(id));
  if (segment == nullptr) {
    AG_ASSIGN_OR_RETURN(segment, AddSegment(id));
  }
  uint64_t* const slot = SlotIn(*segment, id);
  const uint64_t version = 2 * epoch;
  const bool is_first = WrittenSegment(id) == nullptr;
  // A row written earlier in this same epoch needs no undo record, because no
  // reader can have seen it.
  if (!is_first && slot[0] != version) {
    const Undo*& chain = segment->chains[IndexOf(id)];
    undo_.push_back({slot[0], epoch, chain, {slot + 1, slot + 1 + row_words_}});
    Store(chain, &undo_.back());
  }
  std::ranges::copy(row, reinterpret_cast<std::byte*>(padded_row_.data()));
  Store(slot[0], version + 1);
  for (size_t i = 0; i < row_words_; ++i) Store(slot[1 + i], padded_row_[i]);
  Store(slot[1 + row_words_],
        RowChecksum(version, first_node_ + id * node_stride_,
                    padded_row_.data(), row_words_));
  Store(slot[0], version);
  if (is_first) MarkWritten(*segment, IndexOf(id));
  return absl::OkStatus();
}

void FeatureTable::MarkWritten(Segment& segment, size_t index) {
  uint64_t& bits = segment.written[index / kWordBits];
  Store(bits, bits | uint64_t{1} << index % kWordBits);
  ++rows_written_;
  if (index % kWordBits > 0 && (bits >> (index % kWordBits - 1) & 1) == 0) {
    ++scattered_rows_;
  }
  // Once an eighth of the rows are written, they have touched most of the small
  // pages, so huge pages cost little more memory.
  if (++segment.rows_written == segment.chains.size() / 8) {
    SetPageSize(segment.memory.bytes(), PageSize::kHuge);
  }
}

absl::StatusOr<FeatureTable::Segment*> FeatureTable::AddSegment(uint64_t id) {
  const size_t rows = size_t{1} << segment_bits_;
  const size_t slot_bytes = rows * (row_words_ + 2) * kWord;
  const size_t chain_bytes = rows * kWord;
  AG_ASSIGN_OR_RETURN(const Buffer memory,
                      Reserve(slot_bytes + chain_bytes + rows / 8));
  // Pages that are pinned for RDMA cannot be merged into huge pages later, so a
  // segment that is likely to fill gets huge pages from the start.
  const bool will_fill = resident_ && rows_written_ >= rows;
  SetPageSize(memory.bytes(), will_fill ? PageSize::kHuge : PageSize::kSmall);
  Segment& segment = segments_.emplace_back(
      memory, memory.Slice(slot_bytes, chain_bytes).As<const Undo*>(),
      memory.Slice(slot_bytes + chain_bytes, rows / 8).As<uint64_t>());
  any_written_.store(true, std::memory_order_relaxed);
  Store(SegmentOf(id), &segment);
  return &segment;
}

bool FeatureTable::OverwrittenAfter(uint64_t id, uint64_t epoch) const {
  if (retired_.load()) return true;  // Readers have moved to another table.
  // A slot shows its first write before the row's bit in `written` does.
  const Segment* const segment = Load(SegmentOf(id));
  return segment != nullptr && Load(SlotIn(*segment, id)[0]) > 2 * epoch;
}

void FeatureTable::Retire() {
  retired_ = true;
  for (const Segment& segment : segments_) {
    for (uint64_t index = 0; index < segment_rows(); ++index) {
      uint64_t& tail = SlotIn(segment, index)[1 + row_words_];
      Store(tail, ~tail);
    }
  }
}

void FeatureTable::Reclaim(uint64_t oldest) {
  while (!undo_.empty() && undo_.front().replaced_at <= oldest) {
    undo_.pop_front();
  }
  if (heap_ != nullptr) heap_->Reclaim(oldest);
}

const FeatureTable::Segment* FeatureTable::WrittenSegment(uint64_t id) const {
  const Segment* segment = Load(SegmentOf(id));
  const size_t index = IndexOf(id);
  const bool written =
      segment != nullptr &&
      (Load(segment->written[index / kWordBits]) >> index % kWordBits & 1) != 0;
  return written ? segment : nullptr;
}

std::span<const std::byte> FeatureTable::BaseRow(uint64_t id) const {
  if (id >= base_.rows()) return {};
  return base_.data.bytes().subspan(id * row_bytes_, row_bytes_);
}

std::span<const uint64_t> FeatureTable::Slot(uint64_t id) const {
  const Segment* segment = WrittenSegment(id);
  if (segment == nullptr) return {};
  return {SlotIn(*segment, id), row_words_ + 2};
}

std::span<uint64_t> FeatureTable::SegmentSlots(uint64_t index) const {
  const Segment* segment = Load(SegmentOf(index << segment_bits_));
  if (segment == nullptr) return {};
  return {SlotIn(*segment, 0), segment_rows() * (row_words_ + 2)};
}

uint64_t FeatureTable::bytes() const {
  return rows_written_ * (row_words_ + 3) * kWord +
         undo_.size() * (sizeof(Undo) + row_words_ * kWord) +
         (heap_ != nullptr ? heap_->bytes() : 0);
}

uint64_t FeatureTable::memory() const {
  if (resident_ || segments_.empty()) return 0;
  const uint64_t all_pages = segments_.size() * segments_.front().memory.size();
  const uint64_t heap = heap_ != nullptr ? heap_->bytes() : 0;
  return std::max(bytes(),
                  std::min<uint64_t>(bytes() + scattered_rows_ * PageBytes(),
                                     all_pages + heap));
}

}  // namespace aethergraph
