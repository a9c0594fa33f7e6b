#ifndef AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_
#define AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"

namespace aethergraph {

static_assert(std::endian::native == std::endian::little,
              "files and replies are little-endian, and are used in place");

// The type of an array's elements. The values are stored in files and sent in
// replies, so they must never change.
enum class DType : uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kBFloat16 = 2,
  kFloat64 = 3,
  kInt8 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kUInt8 = 8,
  kUInt16 = 9,
  kUInt32 = 10,
  kUInt64 = 11,
  kBool = 12,
  // Floats in one byte each; see q8.h. Only a matrix can have this type. Its
  // shape counts the values, and each row takes kQ8TrailerBytes more.
  kQ8 = 13,
  // From here on, rows vary in length; see ragged.h.
  kText = 14,
  kTextList = 15,
  // Lists of numbers follow in the order of their element types; see ListOf.
  kFloat32List = 16,
  kBoolList = 28,
};

constexpr bool IsRagged(DType dtype) { return dtype >= DType::kText; }
constexpr bool HoldsText(DType dtype) {
  return dtype == DType::kText || dtype == DType::kTextList;
}

// Returns the type of lists of `element`, which is a number or kBool.
constexpr DType ListOf(DType element) {
  return static_cast<DType>(std::to_underlying(DType::kFloat32List) +
                            std::to_underlying(element));
}

// Returns the type of a ragged array's values. Those of text are bytes.
constexpr DType ElementOf(DType ragged) {
  if (HoldsText(ragged)) return DType::kUInt8;
  return static_cast<DType>(std::to_underlying(ragged) -
                            std::to_underlying(DType::kFloat32List));
}

inline constexpr size_t kQ8TrailerBytes = 8;

size_t SizeOf(DType dtype);
// Numbers are named as in NumPy and torch. The other names are "q8", "text",
// and such as "list[text]" and "list[int64]".
std::string_view NameOf(DType dtype);
absl::StatusOr<DType> DTypeFromName(std::string_view name);
absl::StatusOr<DType> DTypeFromNumber(uint64_t number);

inline constexpr size_t kMaxRank = 8;
using Shape = absl::InlinedVector<uint64_t, 4>;

// Returns the bytes in an array of this type and shape, or an error if the
// shape has no dimensions, has more than kMaxRank, or is too large.
absl::StatusOr<uint64_t> ByteSize(DType dtype, const Shape& shape);

// Returns the bytes in one row of an array whose size ByteSize accepts. It is
// 0 for a ragged array, whose rows have no one size.
uint64_t RowBytes(DType dtype, const Shape& row_shape);

// Returns the shape of an array of `rows` rows, each of `row_shape`.
Shape WithRows(uint64_t rows, const Shape& row_shape);

// Fetches an array's rows from storage, such as a disk. Thread-safe.
class RowReader {
 public:
  struct Request {
    uint64_t row;
    std::byte* out;
  };

  virtual ~RowReader() = default;

  // Copies each requested row, which must exist, to its `out`. It may overwrite
  // the elements of `requests`.
  virtual absl::Status Read(std::span<Request> requests) const = 0;

  // Whether other rows lie between the array's in the file, as for a shard. The
  // array's `data` then has only the right size, and must not be read.
  virtual bool strided() const { return false; }
};

// A dense, row-major array with at least one dimension, or a ragged one.
struct Array {
  DType dtype = DType::kUInt8;
  Shape shape = {0};
  Buffer data;
  // If this is set, `data` maps a file, and scattered rows should be read
  // through this reader instead of through the mapping.
  std::shared_ptr<const RowReader> reader = nullptr;

  bool strided() const { return reader != nullptr && reader->strided(); }
  uint64_t rows() const { return shape[0]; }
  // For a ragged array, these two describe an empty row.
  Shape row_shape() const {
    return IsRagged(dtype) ? Shape{0} : Shape(shape.begin() + 1, shape.end());
  }
  size_t row_bytes() const {
    return rows() == 0 || IsRagged(dtype) ? 0 : data.size() / rows();
  }

  template <class T>
  std::span<T> As() const {
    return data.As<T>();
  }
};

// Checks that the data has the size that the shape implies, which a message may
// state wrongly.
absl::Status CheckDataSize(const Array& array);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_
