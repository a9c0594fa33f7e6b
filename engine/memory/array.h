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

// The numbers are stored in files and sent in replies.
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
};

size_t SizeOf(DType dtype);
std::string_view NameOf(DType dtype);  // As NumPy and torch spell it.
absl::StatusOr<DType> DTypeFromName(std::string_view name);
absl::StatusOr<DType> DTypeFromNumber(uint64_t number);

inline constexpr size_t kMaxRank = 8;
using Shape = absl::InlinedVector<uint64_t, 4>;

// The size of such an array, or an error if none can exist.
absl::StatusOr<uint64_t> ByteSize(DType dtype, const Shape& shape);

// The shape of `rows` rows, each of `row_shape`.
Shape WithRows(uint64_t rows, const Shape& row_shape);

// Fetches rows from where they are stored. Thread-safe.
class RowReader {
 public:
  struct Request {
    uint64_t row;
    std::byte* out;
  };

  virtual ~RowReader() = default;

  // The rows exist. It may overwrite `requests`.
  virtual absl::Status Read(std::span<Request> requests) const = 0;
};

// A dense, row-major array with at least one dimension.
struct Array {
  DType dtype = DType::kUInt8;
  Shape shape = {0};
  Buffer data;
  // If set, `data` maps a file whose scattered rows are better read through
  // this.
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
