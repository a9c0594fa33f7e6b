#include "engine/import/formats/npy.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "engine/base/status.h"
#include "engine/formats/coding.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// Returns the text between `key` and the next of the characters `ends` in
// `header`, or nullopt if the key is absent.
std::optional<std::string_view> HeaderValue(std::string_view header,
                                            std::string_view key,
                                            std::string_view ends) {
  const size_t start = header.find(key);
  if (start == std::string_view::npos) return std::nullopt;
  header.remove_prefix(start + key.size());
  return header.substr(0, header.find_first_of(ends));
}

// Returns the type that a NumPy description such as "<f4" names.
absl::StatusOr<DType> ElementType(std::string_view description) {
  for (uint64_t number = 0; DTypeFromNumber(number).ok(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype != DType::kBFloat16 && dtype < DType::kQ8 &&
        description.ends_with(
            absl::StrCat(NameOf(dtype).substr(0, 1), SizeOf(dtype)))) {
      return dtype;
    }
  }
  return Invalid(
      "it does not hold plain numbers; save it with a dtype such as float32");
}

// Returns a row-major, little-endian copy of `array`.
absl::StatusOr<Array> ToNativeLayout(Array array, bool fortran,
                                     bool big_endian) {
  const size_t size = SizeOf(array.dtype);
  const size_t rank = array.shape.size();
  AG_ASSIGN_OR_RETURN(const Buffer copy, Allocate(array.data.size()));
  Shape index(rank);
  for (size_t offset = 0; offset < copy.size(); offset += size) {
    uint64_t element = 0;
    for (size_t axis = rank; axis-- > 0;) {
      element = element * array.shape[axis] + index[axis];
    }
    std::byte* const out = copy.data() + offset;
    std::copy_n(array.data.data() + (fortran ? element * size : offset), size,
                out);
    if (big_endian) std::reverse(out, out + size);
    for (size_t axis = rank; axis-- > 0;) {
      if (++index[axis] < array.shape[axis]) break;
      index[axis] = 0;
    }
  }
  array.data = copy;
  return array;
}

}  // namespace

absl::StatusOr<NpyHeader> ReadNpyHeader(const Buffer& start) {
  Decoder in(start);
  in.Magic(kNpyMagic, "a .npy file");
  const uint8_t version = in.U8("the version");
  in.U8("the version");
  uint32_t length = 0;
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) {
    length |= uint32_t{in.U8("the header's length")} << 8 * i;
  }
  const Buffer text = in.Section(length, 1, "the header");
  AG_RETURN_IF_ERROR(in.status());
  // The header is a Python dict, which writers space and quote as they like.
  std::string dict(std::string_view(text.As<char>()));
  std::erase_if(dict, absl::ascii_isspace);
  std::ranges::replace(dict, '"', '\'');

  const std::string_view description =
      HeaderValue(dict, "'descr':'", "'").value_or("");
  AG_ASSIGN_OR_RETURN(const DType dtype, ElementType(description));
  const auto order = HeaderValue(dict, "'fortran_order':", ",}");
  if (order != "True" && order != "False") {
    return Corrupt("its fortran_order is neither True nor False");
  }
  Shape shape;
  for (const std::string_view size :
       absl::StrSplit(HeaderValue(dict, "'shape':(", ")").value_or(""), ',',
                      absl::SkipEmpty())) {
    // Python 2 wrote some sizes as 3L.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"),
                          &shape.emplace_back())) {
      return Corrupt("its shape is damaged");
    }
  }
  AG_ASSIGN_OR_RETURN(const uint64_t bytes, ByteSize(dtype, shape));
  if (in.offset() % SizeOf(dtype) != 0) {
    return Corrupt("its header is not padded");
  }
  return NpyHeader{dtype,           shape,
                   order == "True", description.starts_with('>'),
                   in.offset(),     bytes};
}

absl::StatusOr<Array> ReadNpy(const Buffer& file) {
  AG_ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file));
  Decoder in(file);
  in.Section(header.offset, 1, "the header");
  const Array array = {header.dtype, header.shape,
                       in.Section(header.bytes, 1, "the data")};
  AG_RETURN_IF_ERROR(in.status());
  return header.fortran || header.big_endian
             ? ToNativeLayout(array, header.fortran, header.big_endian)
             : array;
}

}  // namespace aethergraph
