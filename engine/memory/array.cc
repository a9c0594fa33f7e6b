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
    {"float32", 4},        {"float16", 2},
    {"bfloat16", 2},       {"float64", 8},
    {"int8", 1},           {"int16", 2},
    {"int32", 4},          {"int64", 8},
    {"uint8", 1},          {"uint16", 2},
    {"uint32", 4},         {"uint64", 8},
    {"bool", 1},           {"q8", 1},
    {"text", 1},           {"list[text]", 1},
    {"list[float32]", 4},  {"list[float16]", 2},
    {"list[bfloat16]", 2}, {"list[float64]", 8},
    {"list[int8]", 1},     {"list[int16]", 2},
    {"list[int32]", 4},    {"list[int64]", 8},
    {"list[uint8]", 1},    {"list[uint16]", 2},
    {"list[uint32]", 4},   {"list[uint64]", 8},
    {"list[bool]", 1},
});
static_assert(kDTypes.size() == std::to_underlying(DType::kBoolList) + 1 &&
              ListOf(DType::kBool) == DType::kBoolList);

absl::StatusOr<uint64_t> RaggedByteSize(DType dtype, const Shape& shape) {
  if (shape.size() != 2) {
    return Invalid(NameOf(dtype), " needs the shape (rows, values), not (",
                   absl::StrJoin(shape, ", "), ")");
  }
  AG_ASSIGN_OR_RETURN(const uint64_t ends, ByteSize(DType::kInt64, {shape[0]}));
  AG_ASSIGN_OR_RETURN(const uint64_t values,
                      ByteSize(ElementOf(dtype), {shape[1]}));
  return sizeof(int64_t) + ends + values;
}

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
                 " is not supported: use a float, an integer, bool, text, "
                 "or a list such as list[int64] or list[text]");
}

absl::StatusOr<DType> DTypeFromNumber(uint64_t number) {
  if (number >= kDTypes.size()) return Corrupt("unknown element type ", number);
  return static_cast<DType>(number);
}

absl::StatusOr<uint64_t> ByteSize(DType dtype, const Shape& shape) {
  if (IsRagged(dtype)) return RaggedByteSize(dtype, shape);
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

absl::Status CheckDataSize(const Array& array) {
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(array.dtype, array.shape));
  if (array.data.size() == size) return absl::OkStatus();
  return Invalid("the rows need ", size, " bytes, not ", array.data.size());
}

}  // namespace aethergraph
