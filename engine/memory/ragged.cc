#include "engine/memory/ragged.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <string_view>
#include <utility>

#include "engine/base/status.h"
#include "engine/base/utf8.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// The number of rows that PackRows asks for at a time.
constexpr size_t kBlock = 1024;
// How many rows ahead a loop prefetches.
constexpr size_t kAhead = 16;

// Finds rows in a ragged array, without trusting its offsets.
class RowLocator {
 public:
  explicit RowLocator(const Array& ragged)
      : offsets_(ragged.As<uint64_t>().data()),
        values_(ragged.data.data() + (ragged.rows() + 1) * sizeof(int64_t)),
        count_(ragged.shape[1]),
        value_bytes_(SizeOf(ragged.dtype)) {}

  void PrefetchOffsets(uint64_t row) const { Prefetch(offsets_ + row); }

  // Returns false if the row's offsets are out of order or out of range.
  bool Find(uint64_t row, RowSpan& bytes) const {
    const uint64_t begin = offsets_[row];
    const uint64_t end = offsets_[row + 1];
    if (begin > end || end > count_) return false;
    bytes = {values_ + begin * value_bytes_, (end - begin) * value_bytes_};
    return true;
  }

 private:
  const uint64_t* const offsets_;
  const std::byte* const values_;
  const uint64_t count_;
  const size_t value_bytes_;
};

absl::Status DamagedRow(uint64_t row) {
  return Corrupt("the offsets of row ", row, " lie outside its column");
}

bool IsListOfUtf8(std::string_view items) {
  return items.empty() ||
         (items.back() == kItemEnd &&
          std::ranges::all_of(
              items | std::views::split(kItemEnd),
              [](const auto& item) { return IsUtf8(std::string_view(item)); }));
}

absl::Status CheckRow(DType dtype, uint64_t row, RowSpan bytes) {
  if (bytes.size() > kMaxRaggedRowBytes) {
    return OverLimit("row ", row, " takes ", bytes.size(),
                     " bytes, over the limit of ", kMaxRaggedRowBytes);
  }
  if (dtype == DType::kText && !IsUtf8(AsText(bytes))) {
    return Invalid("row ", row, " is not valid UTF-8");
  }
  if (dtype == DType::kTextList && !IsListOfUtf8(AsText(bytes))) {
    return Invalid("row ", row,
                   " is not valid UTF-8 with the byte 0xFF after each item");
  }
  return absl::OkStatus();
}

absl::StatusOr<Buffer> AllocateShape(DType dtype, const Shape& shape) {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  return Allocate(size);
}

// Calls `visit` with each block of the rows that `find` gives.
absl::Status ForEachBlock(uint64_t count, RowFinder find, const auto& visit) {
  std::array<RowSpan, kBlock> block;
  for (uint64_t first = 0; first < count; first += kBlock) {
    const std::span rows =
        std::span(block).first(std::min<uint64_t>(kBlock, count - first));
    AG_RETURN_IF_ERROR(find(first, rows));
    AG_RETURN_IF_ERROR(visit(rows));
  }
  return absl::OkStatus();
}

}  // namespace

Array ValuesOf(const Array& ragged) {
  return {ElementOf(ragged.dtype),
          {ragged.shape[1]},
          ragged.data.Slice(OffsetsOf(ragged).size_bytes(),
                            ragged.shape[1] * SizeOf(ragged.dtype))};
}

absl::StatusOr<Array> AllocateRagged(DType dtype, uint64_t rows,
                                     uint64_t values) {
  Array ragged = {dtype, {rows, values}, {}};
  AG_ASSIGN_OR_RETURN(ragged.data, AllocateShape(dtype, ragged.shape));
  return ragged;
}

absl::StatusOr<Array> MakeRagged(DType dtype, std::span<const int64_t> offsets,
                                 RowSpan values) {
  if (offsets.empty()) {
    return Invalid("there must be one more offset than rows");
  }
  if (values.size() % SizeOf(dtype) != 0) {
    return Invalid(values.size(), " bytes cannot be values of ", NameOf(dtype));
  }
  AG_ASSIGN_OR_RETURN(
      Array ragged,
      AllocateRagged(dtype, offsets.size() - 1, values.size() / SizeOf(dtype)));
  std::ranges::copy(offsets, OffsetsOf(ragged).begin());
  std::ranges::copy(values, ValuesOf(ragged).data.data());
  return ragged;
}

absl::Status CheckRagged(const Array& ragged) {
  AG_RETURN_IF_ERROR(CheckDataSize(ragged));
  const std::span<const int64_t> offsets = OffsetsOf(ragged);
  if (offsets.front() != 0 ||
      std::cmp_not_equal(offsets.back(), ragged.shape[1])) {
    return Invalid("the offsets must run from 0 to ", ragged.shape[1],
                   ", the number of values, not from ", offsets.front(), " to ",
                   offsets.back());
  }
  const RowLocator locator(ragged);
  for (uint64_t row = 0; row < ragged.rows(); ++row) {
    RowSpan bytes;
    if (!locator.Find(row, bytes)) {
      return Invalid("the offsets must ascend to ", ragged.shape[1],
                     ", but row ", row, " runs from ", offsets[row], " to ",
                     offsets[row + 1]);
    }
    AG_RETURN_IF_ERROR(CheckRow(ragged.dtype, row, bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<RowSpan> RowAt(const Array& array, uint64_t row) {
  RowSpan bytes;
  if (!IsRagged(array.dtype)) {
    const size_t row_bytes = array.row_bytes();
    bytes = array.data.bytes().subspan(row * row_bytes, row_bytes);
  } else if (!RowLocator(array).Find(row, bytes)) {
    return DamagedRow(row);
  }
  return bytes;
}

template <class Id>
absl::Status FindRows(const Array& ragged, std::span<const Id> ids,
                      std::span<RowSpan> rows) {
  std::ranges::fill(rows, RowSpan());
  const uint64_t count = ragged.rows();
  if (count == 0) return absl::OkStatus();
  const RowLocator locator(ragged);
  for (size_t i = 0; i < ids.size(); ++i) {
    locator.PrefetchOffsets(ids[std::min(i + 2 * kAhead, ids.size() - 1)]);
    if (ids[i] < count && !locator.Find(ids[i], rows[i])) {
      return DamagedRow(ids[i]);
    }
  }
  return absl::OkStatus();
}

template absl::Status FindRows(const Array&, std::span<const uint32_t>,
                               std::span<RowSpan>);
template absl::Status FindRows(const Array&, std::span<const uint64_t>,
                               std::span<RowSpan>);

absl::StatusOr<Array> PackRows(DType dtype, uint64_t count, RowFinder find) {
  return PackRows(dtype, count, find, [dtype](const Shape& shape) {
    return AllocateShape(dtype, shape);
  });
}

absl::StatusOr<Array> PackRows(DType dtype, uint64_t count, RowFinder find,
                               RaggedAllocator allocate) {
  uint64_t size = 0;
  AG_RETURN_IF_ERROR(ForEachBlock(count, find, [&](std::span<RowSpan> rows) {
    for (const RowSpan row : rows) size += row.size();
    return absl::OkStatus();
  }));
  const int shift = std::countr_zero(SizeOf(dtype));
  Array packed = {dtype, {count, size >> shift}, {}};
  AG_ASSIGN_OR_RETURN(packed.data, allocate(packed.shape));
  const std::span<std::byte> values = ValuesOf(packed).data.bytes();
  uint64_t* offset = packed.As<uint64_t>().data();
  *offset = 0;
  uint64_t end = 0;
  AG_RETURN_IF_ERROR(ForEachBlock(count, find, [&](std::span<RowSpan> rows) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const RowSpan later = rows[std::min(i + kAhead, rows.size() - 1)];
      Prefetch(later.data());
      Prefetch(later.data() + later.size());
      if (rows[i].size() > values.size() - end) {
        return Corrupt("a column changed while it was being read");
      }
      std::ranges::copy(rows[i], values.data() + end);
      end += rows[i].size();
      *++offset = end >> shift;
    }
    return absl::OkStatus();
  }));
  return packed;
}

absl::StatusOr<Array> TakeRows(const Array& ragged, uint64_t count,
                               absl::FunctionRef<uint64_t(uint64_t)> row_of) {
  return PackRows(
      ragged.dtype, count, [&](uint64_t first, std::span<RowSpan> rows) {
        std::array<uint64_t, kBlock> ids;
        for (size_t i = 0; i < rows.size(); ++i) ids[i] = row_of(first + i);
        return FindRows<uint64_t>(ragged, {ids.data(), rows.size()}, rows);
      });
}

}  // namespace aethergraph
