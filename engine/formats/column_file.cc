#include "engine/formats/column_file.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/formats/shard_column.h"
#include "engine/os/page_trail.h"

namespace aethergraph {
namespace {

constexpr std::string_view kFeatureMagic = "AETHFEAT";
constexpr std::string_view kColumnMagic = "AETHCOLM";
constexpr uint32_t kColumnVersion = 1;
constexpr uint64_t kDataOffset = 512;

// Reads an AETHFEAT header, sets the dtype and shape of `array`, and returns
// the offset of the data.
uint64_t ReadFeatureHeader(Decoder& in, Array& array) {
  in.Magic(kFeatureMagic, "an AETHFEAT feature file");
  array.dtype = DType::kFloat32;
  array.shape = {in.U64("the row count"), in.U64("the dimension")};
  const uint64_t data_offset = in.U64("the data offset");
  if (data_offset < in.offset() || data_offset % 4 != 0) {
    in.Fail(absl::StrCat("the data offset ", data_offset,
                         " is not a multiple of 4 from 32 up"));
  } else if (data_offset > in.offset()) {
    array.dtype = static_cast<DType>(in.U8("the element type"));
    if (!FitsFeatureFile(array)) {
      in.Fail(absl::StrCat("unknown element type ",
                           std::to_underlying(array.dtype)));
    }
  }
  return data_offset;
}

// Reads an AETHCOLM header, with the same results as ReadFeatureHeader.
uint64_t ReadColumnHeader(Decoder& in, Array& array) {
  in.Magic(kColumnMagic, "an AETHCOLM column file");
  in.Version(kColumnVersion);
  array.dtype = in.ElementType();
  array.shape = in.Dimensions("the shape");
  return kDataOffset;
}

// Gives `array` a RowReader if `options` say that its rows stay on disk.
// `offset` is where the rows start in the file, and `stride` is as in
// FeatureDisk::Open.
absl::Status MaybeAddRowReader(const Path& path, uint64_t offset,
                               uint64_t stride, const ReadOptions& options,
                               uint64_t all_bytes, Array& array) {
  const bool automatic = options.storage == Storage::kAuto;
  if (!(automatic || options.storage == Storage::kIoUring) ||
      !CanStayOnDisk(array.row_shape(), array.row_bytes())) {
    return absl::OkStatus();
  }
  // Open the reader even if the column fits in memory for now, so that users
  // learn early that reading from disk would fail.
  auto reader = options.disk->Open(path, offset, array, all_bytes, stride);
  // A checkpoint has just deleted the file. The caller will retry with the new
  // generation.
  if (absl::IsNotFound(reader.status())) return reader.status();
  if (reader.ok() && options.KeepsOnDisk(all_bytes)) array.reader = *reader;
  if (reader.ok() || automatic) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      reader.status().message(), "; use the storage auto or mmap instead"));
}

absl::StatusOr<Array> Read(const Path& path, const ReadOptions& options,
                           uint64_t all_bytes) {
  AG_ASSIGN_OR_RETURN(const Buffer file, ReadFile(path, options.storage));
  AG_ASSIGN_OR_RETURN(Array array, ParseColumnFile(file));
  AG_RETURN_IF_ERROR(MaybeAddRowReader(
      path, array.data.data() - file.data(), /*stride=*/1, options,
      std::max<uint64_t>(all_bytes, array.data.size()), array));
  return array;
}

absl::StatusOr<Array> ReadOwn(const Path& path, uint32_t checksum,
                              const ReadOptions& options, uint64_t all_bytes) {
  const Shard shard = options.shard;
  AG_ASSIGN_OR_RETURN(const Buffer file, MapFile(path));
  AG_ASSIGN_OR_RETURN(const Array all, ParseColumnFile(file));
  Array own = {
      all.dtype, WithRows(shard.RowsFor(all.rows()), all.row_shape()), {}};
  AG_ASSIGN_OR_RETURN(own.data, shard.stride() == 1
                                    ? all.data
                                    : Reserve(own.rows() * all.row_bytes()));
  const uint64_t offset =
      all.data.data() - file.data() + shard.index * all.row_bytes();
  all_bytes = std::max<uint64_t>(all_bytes, own.data.size());
  AG_RETURN_IF_ERROR(
      MaybeAddRowReader(path, offset, shard.stride(), options, all_bytes, own));
  if (own.reader == nullptr) {
    const bool fits =
        options.storage == Storage::kMemory ||
        (all_bytes <= MemoryLimit() / 2 && !options.KeepsOnDisk(all_bytes));
    if ((fits && options.copies_own_rows) || own.row_bytes() == 0) {
      const bool checks =
          options.ValidationFor(all.data.size()) == Validation::kFull;
      return CopyOwnRows(all, shard,
                         checks ? std::optional(checksum) : std::nullopt);
    }
    own.reader = OwnRowReader(all, shard);
  }
  if (options.validation == Validation::kFull) {
    AG_RETURN_IF_ERROR(CheckChecksum(Crc32cInPassing(all.data), checksum));
  }
  return own;
}

}  // namespace

bool FitsFeatureFile(const Array& array) {
  return array.shape.size() == 2 && array.dtype <= DType::kBFloat16;
}

bool CanStayOnDisk(const Shape& row_shape, uint64_t row_bytes) {
  return !row_shape.empty() && row_bytes > 0 &&
         row_bytes <= FeatureDisk::kLargestRow;
}

absl::StatusOr<Array> ReadColumnFile(const Path& path,
                                     const ReadOptions& options,
                                     uint64_t all_bytes) {
  return At(path.native(), Read(path, options, all_bytes));
}

absl::StatusOr<Array> ReadOwnRows(const Path& path, uint32_t checksum,
                                  const ReadOptions& options,
                                  uint64_t all_bytes) {
  return At(path.native(), ReadOwn(path, checksum, options, all_bytes));
}

absl::StatusOr<Array> ParseColumnFile(const Buffer& file) {
  Decoder in(file);
  Array array;
  const uint64_t data_offset = in.StartsWith(kColumnMagic)
                                   ? ReadColumnHeader(in, array)
                                   : ReadFeatureHeader(in, array);
  AG_RETURN_IF_ERROR(in.status());
  const absl::StatusOr<uint64_t> size = ByteSize(array.dtype, array.shape);
  if (!size.ok()) return Corrupt("bad header: ", size.status().message());
  in.Section(1, data_offset - in.offset(), "the header's padding");
  array.data = in.Section(1, *size, "the rows");
  AG_RETURN_IF_ERROR(in.status());
  return array;
}

absl::Status CheckChecksum(uint32_t actual, uint32_t expected) {
  if (actual == expected) return absl::OkStatus();
  return Corrupt("the contents do not match the manifest's checksum");
}

Encoder ColumnFileHeader(const Array& array) {
  Encoder header;
  if (FitsFeatureFile(array)) {
    header.Raw(kFeatureMagic);
    header.U64(array.shape[0]);
    header.U64(array.shape[1]);
    header.U64(kDataOffset);
    header.U8(std::to_underlying(array.dtype));
  } else {
    header.Raw(kColumnMagic);
    header.U32(kColumnVersion);
    header.U32(std::to_underlying(array.dtype));
    header.Dimensions(array.shape);
  }
  header.PadTo(kDataOffset);
  return header;
}

absl::Status WriteColumnFile(FileSystem& files, const Path& path,
                             const Array& array) {
  AG_ASSIGN_OR_RETURN(const auto file, files.Create(path));
  AG_RETURN_IF_ERROR(file->Append(ColumnFileHeader(array).bytes()));
  const auto append = [&](std::span<const std::byte> piece) {
    return file->Append(piece);
  };
  // Each later piece starts on a huge page of the file. The page cache then
  // holds it in one, which a mapping of the file can use.
  const size_t size = array.data.size();
  const size_t first = std::min<size_t>(size, kHugePage - kDataOffset);
  AG_RETURN_IF_ERROR(append(array.data.bytes().first(first)));
  if (first < size) {
    AG_RETURN_IF_ERROR(
        ForEachPiece(array.data.Slice(first, size - first), append));
  }
  return file->Sync();
}

}  // namespace aethergraph
