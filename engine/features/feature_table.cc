#include "engine/features/feature_table.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/memory/memory.h"
#include "engine/base/memory.h"
#include "engine/base/status.h"
#include "engine/features/gather.h"
#include "engine/features/row_checksum.h"

namespace aethergraph {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

// A reader that sees any word of a write must then see its odd head, so words
// are stored with release and loaded with acquire. On x86 those are plain
// moves.
uint64_t Load(uint64_t& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}
void Store(uint64_t& word, uint64_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

size_t WordsOf(size_t bytes) { return RoundUp(bytes, kWord) / kWord; }

}  // namespace

absl::StatusOr<std::unique_ptr<FeatureTable>> FeatureTable::Create(
    Array base, size_t row_bytes) {
  // At least a huge page, and enough rows to keep the directory's addresses
  // few.
  constexpr int kFewestBits = 8;
  const int segment_bits =
      std::max(kFewestBits,
               std::bit_width(kHugePage / ((WordsOf(row_bytes) + 2) * kWord)));
  AG_ASSIGN_OR_RETURN(Buffer directory,
                      Reserve((kMaxRows >> segment_bits) * sizeof(Segment*)));
  return absl::WrapUnique(new FeatureTable(std::move(base), row_bytes,
                                           segment_bits, std::move(directory)));
}

FeatureTable::FeatureTable(Array base, size_t row_bytes, int segment_bits,
                           Buffer directory)
    : base_(std::move(base)),
      row_bytes_(row_bytes),
      words_(WordsOf(row_bytes)),
      segment_bits_(segment_bits),
      directory_(std::move(directory)),
      padded_(words_) {}

template <class Id>
void FeatureTable::Gather(std::span<const Id> ids, uint64_t epoch,
                          std::span<std::byte> out) const {
  if (out.empty()) return;
  if (IsBase(std::ranges::max(ids) + uint64_t{1})) {
    return GatherRows(base_, ids, out);
  }
  constexpr size_t kAhead = 12;
  constexpr size_t kPrefetchedBytes = 1024;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t next = ids[std::min(i + kAhead, ids.size() - 1)];
    std::span<const std::byte> bytes = std::as_bytes(Slot(next));
    if (bytes.empty()) bytes = BaseRow(next);
    for (size_t j = 0; j < std::min(bytes.size(), kPrefetchedBytes);
         j += kCacheLine) {
      Prefetch(&bytes[j]);
    }
    Read(ids[i], epoch, &out[i * row_bytes_]);
  }
}

template void FeatureTable::Gather(std::span<const uint32_t>, uint64_t,
                                   std::span<std::byte>) const;
template void FeatureTable::Gather(std::span<const uint64_t>, uint64_t,
                                   std::span<std::byte>) const;

void FeatureTable::Read(uint64_t id, uint64_t epoch, std::byte* out) const {
  const Segment* segment = SegmentOf(id).load(std::memory_order_acquire);
  if (segment == nullptr) {
    std::fill(std::ranges::copy(BaseRow(id), out).out, out + row_bytes_,
              std::byte{0});
    return;
  }
  uint64_t* const slot = SlotIn(*segment, id);
  if (const uint64_t head = Load(slot[0]); head <= 2 * epoch) {
    for (size_t i = 0; i < row_bytes_ / kWord; ++i) {
      const uint64_t word = Load(slot[1 + i]);
      std::memcpy(out + i * kWord, &word, kWord);
    }
    if (const size_t rest = row_bytes_ % kWord; rest != 0) {
      const uint64_t word = Load(slot[words_]);
      std::memcpy(out + row_bytes_ - rest, &word, rest);
    }
    if (Load(slot[0]) == head) return;
  }
  const Undo* undo =
      segment->chains[IndexOf(id)].load(std::memory_order_acquire);
  while (undo->version > 2 * epoch) undo = undo->older;
  std::memcpy(out, undo->row.data(), row_bytes_);
}

absl::Status FeatureTable::Write(uint64_t id, std::span<const std::byte> row,
                                 uint64_t epoch) {
  Segment* segment = SegmentOf(id).load(std::memory_order_relaxed);
  if (segment == nullptr) {
    AG_ASSIGN_OR_RETURN(segment, Fill(id));
  }
  uint64_t* const slot = SlotIn(*segment, id);
  const uint64_t version = 2 * epoch;
  if (slot[0] !=
      version) {  // No reader can have seen a row of this same epoch.
    std::atomic<const Undo*>& chain = segment->chains[IndexOf(id)];
    undo_.push_back({slot[0],
                     epoch,
                     chain.load(std::memory_order_relaxed),
                     {slot + 1, slot + 1 + words_}});
    chain.store(&undo_.back(), std::memory_order_release);
  }
  std::ranges::copy(row, reinterpret_cast<std::byte*>(padded_.data()));
  Store(slot[0], version + 1);
  for (size_t i = 0; i < words_; ++i) Store(slot[1 + i], padded_[i]);
  Store(slot[1 + words_], RowChecksum(version, id, padded_));
  Store(slot[0], version);
  return absl::OkStatus();
}

absl::StatusOr<FeatureTable::Segment*> FeatureTable::Fill(uint64_t id) {
  const size_t rows = size_t{1} << segment_bits_;
  AG_ASSIGN_OR_RETURN(Buffer slots, AllocateFor<uint64_t>(rows * (words_ + 2)));
  Segment& segment = segments_.emplace_back(
      std::move(slots), std::vector<std::atomic<const Undo*>>(rows));
  const uint64_t first = id - IndexOf(id);
  for (uint64_t row = first; row < first + rows; ++row) {
    uint64_t* const slot = SlotIn(segment, row);
    std::ranges::copy(BaseRow(row), reinterpret_cast<std::byte*>(slot + 1));
    slot[1 + words_] = RowChecksum(0, row, {slot + 1, words_});
  }
  written_.store(true, std::memory_order_relaxed);
  SegmentOf(id).store(&segment, std::memory_order_release);
  return &segment;
}

void FeatureTable::Reclaim(uint64_t oldest) {
  while (!undo_.empty() && undo_.front().replaced_at <= oldest) {
    undo_.pop_front();
  }
}

std::span<const std::byte> FeatureTable::BaseRow(uint64_t id) const {
  if (id >= base_.rows()) return {};
  return base_.data.bytes().subspan(id * row_bytes_, row_bytes_);
}

std::span<const uint64_t> FeatureTable::Slot(uint64_t id) const {
  const Segment* segment = SegmentOf(id).load(std::memory_order_acquire);
  if (segment == nullptr) return {};
  return {SlotIn(*segment, id), words_ + 2};
}

uint64_t FeatureTable::bytes() const {
  return (segments_.size() << segment_bits_) * (words_ + 3) * kWord +
         undo_.size() * (sizeof(Undo) + words_ * kWord);
}

}  // namespace aethergraph
