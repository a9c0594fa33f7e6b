#ifndef AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_
#define AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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
};

inline constexpr size_t kQ8TrailerBytes = 8;

size_t SizeOf(DType dtype);
std::string_view NameOf(DType dtype);  // As in NumPy and torch, or "q8".
absl::StatusOr<DType> DTypeFromName(std::string_view name);
absl::StatusOr<DType> DTypeFromNumber(uint64_t number);

inline constexpr size_t kMaxRank = 8;
using Shape = absl::InlinedVector<uint64_t, 4>;

// Returns the bytes in an array of this type and shape, or an error if the
// shape has no dimensions, has more than kMaxRank, or is too large.
absl::StatusOr<uint64_t> ByteSize(DType dtype, const Shape& shape);

// Returns the bytes in one row of an array whose size ByteSize accepts.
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
};

// A dense, row-major array with at least one dimension.
struct Array {
  DType dtype = DType::kUInt8;
  Shape shape = {0};
  Buffer data;
  // If this is set, `data` maps a file, and scattered rows should be read
  // through this reader instead of through the mapping.
  std::shared_ptr<const RowReader> reader = nullptr;

  uint64_t rows() const { return shape[0]; }
  Shape row_shape() const { return {shape.begin() + 1, shape.end()}; }
  size_t row_bytes() const { return rows() == 0 ? 0 : data.size() / rows(); }

  template <class T>
  std::span<T> As() const {
    return data.As<T>();
  }
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_ARRAY_H_
