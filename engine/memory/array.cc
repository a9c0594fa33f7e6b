#include "engine/memory/array.h"

#include <array>
#include <utility>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

struct DTypeInfo {
  std::string_view name;
  size_t size;
};

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {"float32", 4},
    {"float16", 2},
    {"bfloat16", 2},
    {"float64", 8},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"bool", 1},
    {"q8", 1},
});

}  // namespace

size_t SizeOf(DType dtype) { return kDTypes[std::to_underlying(dtype)].size; }

std::string_view NameOf(DType dtype) {
  return kDTypes[std::to_underlying(dtype)].name;
}

absl::StatusOr<DType> DTypeFromName(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return Invalid("element type ", Quote(name),
                 " is not supported: use a float, an integer or bool");
}

absl::StatusOr<DType> DTypeFromNumber(uint64_t number) {
  if (number >= kDTypes.size()) return Corrupt("unknown element type ", number);
  return static_cast<DType>(number);
}

absl::StatusOr<uint64_t> ByteSize(DType dtype, const Shape& shape) {
  if (shape.empty() || shape.size() > kMaxRank) {
    return Invalid("an array needs 1 to ", kMaxRank, " dimensions, not ",
                   shape.size());
  }
  if (dtype == DType::kQ8 && (shape.size() != 2 || shape[1] == 0)) {
    return Invalid("q8 needs a matrix with at least one column, not shape (",
                   absl::StrJoin(shape, ", "), ")");
  }
  // An extent of zero counts as one in the check for overflow, so that the rows
  // of an empty array have a valid size too.
  constexpr uint64_t kLargest = uint64_t{1} << 56;
  uint64_t size = SizeOf(dtype);
  bool empty = false;
  for (const uint64_t extent : shape) {
    if (extent > kLargest / size) {
      return OverLimit("an array of shape (", absl::StrJoin(shape, ", "),
                       ") is too large");
    }
    empty |= extent == 0;
    size *= extent == 0 ? 1 : extent;
  }
  if (dtype == DType::kQ8) size += shape[0] * kQ8TrailerBytes;
  return empty ? 0 : size;
}

uint64_t RowBytes(DType dtype, const Shape& row_shape) {
  uint64_t bytes = SizeOf(dtype);
  for (const uint64_t extent : row_shape) bytes *= extent;
  return bytes + (dtype == DType::kQ8 ? kQ8TrailerBytes : 0);
}

Shape WithRows(uint64_t rows, const Shape& row_shape) {
  Shape shape = {rows};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  return shape;
}

}  // namespace aethergraph
