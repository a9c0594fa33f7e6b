#include "engine/formats/shard_column.h"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

absl::Status ForEachOwnRow(const Array& column, Shard shard, PieceSink visit) {
  // Rows without bytes may be billions, even in a tiny file.
  if (column.data.empty()) return absl::OkStatus();
  for (uint64_t id = shard.index; id < column.rows(); id += shard.stride()) {
    AG_ASSIGN_OR_RETURN(const RowSpan row, RowAt(column, id));
    AG_RETURN_IF_ERROR(visit(row));
  }
  return absl::OkStatus();
}

absl::Status StreamOwnOffsets(const Array& ragged, Shard shard,
                              PieceSink sink) {
  uint64_t offset = 0;
  const RowSpan bytes = std::as_bytes(std::span(&offset, 1));
  AG_RETURN_IF_ERROR(sink(bytes));
  return ForEachOwnRow(ragged, shard, [&](RowSpan row) {
    offset += row.size() / SizeOf(ragged.dtype);
    return sink(bytes);
  });
}

class MappedRowReader final : public RowReader {
 public:
  MappedRowReader(Array column, Shard shard)
      : column_(std::move(column)), shard_(shard) {}

  absl::Status Read(std::span<Request> requests) const override {
    bool is_scan = requests.size() > 1;
    for (uint64_t next = is_scan ? requests[0].row : 0;
         const auto& [row, out] : requests) {
      std::copy_n(column_.data.data() + OffsetOf(row), row_bytes_, out);
      is_scan &= row == next++;
    }
    // A scan would otherwise leave the whole file in the process's memory.
    if (is_scan) {
      const size_t begin = OffsetOf(requests.front().row);
      ReleasePages(
          column_.data.Slice(begin, OffsetOf(requests.back().row) - begin));
    }
    return absl::OkStatus();
  }

  bool strided() const override { return shard_.stride() > 1; }

 private:
  size_t OffsetOf(uint64_t row) const { return shard_.IdOf(row) * row_bytes_; }

  const Array column_;
  const Shard shard_;
  const size_t row_bytes_ = column_.row_bytes();
};

}  // namespace

absl::StatusOr<Shape> ShapeOfOwnRows(const Array& column, Shard shard) {
  Shape shape = WithRows(shard.RowsFor(column.rows()), column.row_shape());
  if (!IsRagged(column.dtype)) return shape;
  AG_RETURN_IF_ERROR(ForEachOwnRow(column, shard, [&](RowSpan row) {
    shape[1] += row.size() / SizeOf(column.dtype);
    return absl::OkStatus();
  }));
  return shape;
}

absl::Status StreamOwnRows(const Array& column, Shard shard,
                           std::optional<uint32_t> checksum, PieceSink sink) {
  if (IsRagged(column.dtype)) {
    AG_RETURN_IF_ERROR(StreamOwnOffsets(column, shard, sink));
  }
  PageTrail trail(column.data);
  uint32_t actual = 0;
  size_t done = 0;
  const auto move_to = [&](size_t offset) {
    if (checksum) {
      actual = Crc32c(column.data.bytes().subspan(done, offset - done), actual);
    }
    trail.MoveTo(offset);
    done = offset;
  };
  AG_RETURN_IF_ERROR(ForEachOwnRow(column, shard, [&](RowSpan row) {
    if (row.empty()) return absl::OkStatus();
    const auto offset = static_cast<size_t>(row.data() - column.data.data());
    if (offset >= done + PageTrail::kLength) move_to(offset);
    return sink(row);
  }));
  move_to(column.data.size());
  if (!checksum || *checksum == actual) {
    return absl::OkStatus();
  }
  return Corrupt("the contents do not match the manifest's checksum");
}

absl::StatusOr<Array> CopyOwnRows(const Array& column, Shard shard,
                                  std::optional<uint32_t> checksum) {
  Array own = {.dtype = column.dtype};
  AG_ASSIGN_OR_RETURN(own.shape, ShapeOfOwnRows(column, shard));
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(own.dtype, own.shape));
  AG_ASSIGN_OR_RETURN(own.data, Allocate(size));
  PageTrail trail(own.data);  // A MemoryBudget may have put it in a file.
  size_t done = 0;
  AG_RETURN_IF_ERROR(StreamOwnRows(column, shard, checksum, [&](RowSpan piece) {
    if (piece.size() > size - done) {
      return Corrupt("a column changed while it was being read");
    }
    std::ranges::copy(piece, own.data.data() + done);
    done += piece.size();
    trail.MoveTo(done);
    return absl::OkStatus();
  }));
  return own;
}

std::shared_ptr<const RowReader> OwnRowReader(Array column, Shard shard) {
  return std::make_shared<const MappedRowReader>(std::move(column), shard);
}

}  // namespace aethergraph
