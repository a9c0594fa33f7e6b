// Converts between doubles and the elements of arrays.

#ifndef AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_
#define AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "engine/memory/array.h"

namespace aethergraph {

// Sets numbers[i] to element indexes[i] of `values`, or to element i if there
// are no indexes.
void ReadNumbers(const Array& values, std::span<const uint64_t> indexes,
                 std::span<double> numbers);

// As float32, float16 or bfloat16, rounding to even. Refuses a finite value
// that would become infinite.
absl::Status StoreFloat(double value, DType dtype, std::byte* out);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_NUMBERS_H_
