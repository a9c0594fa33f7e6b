// Converts numbers from one element type to another. Every way of writing to a
// graph uses these rules.

#ifndef AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_
#define AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/memory/array.h"

namespace aethergraph {

constexpr bool IsFloat(DType dtype) { return dtype <= DType::kFloat64; }

// Sets numbers[i] to element indexes[i] of `values`, or to element i if there
// are no indexes. The values must not be kQ8.
void ReadNumbers(const Array& values, std::span<const uint64_t> indexes,
                 std::span<double> numbers);

// Returns the values as `dtype`, in the same shape. A float type takes the
// nearest value, but refuses a finite one that would become infinite. An
// integer type or bool refuses any value that it cannot hold exactly. For kQ8,
// see q8.h. Lists of numbers can be made of other lists, or of a matrix.
absl::StatusOr<Array> ConvertNumbers(const Array& values, DType dtype);

// Adds each number of `addend` to the one at the same place in `sum`. Both hold
// elements of `dtype`, and a result that it cannot hold is refused by the same
// rules. Of kQ8, each must be one row.
absl::Status AddNumbers(DType dtype, std::span<const std::byte> addend,
                        std::span<std::byte> sum);

// Converts one value likewise, to float32, float16 or bfloat16.
absl::Status StoreFloat(double value, DType dtype, std::byte* out);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_
