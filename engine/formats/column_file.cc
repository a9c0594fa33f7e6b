#include "engine/formats/column_file.h"

#include <string_view>
#include <utility>

#include "engine/base/staged_write.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"

namespace aethergraph {
namespace {

constexpr std::string_view kFeatureMagic = "AETHFEAT";
constexpr std::string_view kColumnMagic = "AETHCOLM";
constexpr uint32_t kColumnVersion = 1;
constexpr uint64_t kDataOffset = 512;

// Each reads a header into `array` and returns where the data starts.
uint64_t FeatureHeader(Decoder& in, Array& array) {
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

uint64_t ColumnHeader(Decoder& in, Array& array) {
  in.Magic(kColumnMagic, "an AETHCOLM column file");
  in.Version(kColumnVersion);
  array.dtype = in.ElementType();
  array.shape = in.Dimensions("the shape");
  return kDataOffset;
}

absl::StatusOr<Array> Read(const Path& path, Storage storage) {
  AG_ASSIGN_OR_RETURN(const Buffer file, ReadFile(path, storage));
  Decoder in(file);
  Array array;
  const uint64_t data_offset = in.StartsWith(kColumnMagic)
                                   ? ColumnHeader(in, array)
                                   : FeatureHeader(in, array);
  AG_RETURN_IF_ERROR(in.status());
  const absl::StatusOr<uint64_t> size = ByteSize(array.dtype, array.shape);
  if (!size.ok()) return Corrupt("bad header: ", size.status().message());
  in.Section(1, data_offset - in.offset(), "the header's padding");
  array.data = in.Section(1, *size, "the rows");
  AG_RETURN_IF_ERROR(in.status());
  return array;
}

}  // namespace

bool FitsFeatureFile(const Array& array) {
  return array.shape.size() == 2 && array.dtype <= DType::kBFloat16;
}

absl::StatusOr<Array> ReadColumnFile(const Path& path, Storage storage) {
  return At(path.native(), Read(path, storage));
}

absl::Status WriteColumnFile(FileSystem& files, const Path& path,
                             const Array& array) {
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
  return WriteFile(files, path, {header.bytes(), array.data.bytes()});
}

}  // namespace aethergraph
