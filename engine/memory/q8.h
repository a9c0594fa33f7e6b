// Rows of floats that are stored in one byte a value. A row of n values is n
// codes, followed by a float32 scale and a float32 offset. A value is
//
//   code * scale + offset
//
// with the product rounded before the sum, so that every processor and GPU gets
// the same bits. The offset is the row's least value, and the code 255 stands
// for its greatest. A row of zero bytes is a row of zeros.

#ifndef AETHERGRAPH_ENGINE_MEMORY_Q8_H_
#define AETHERGRAPH_ENGINE_MEMORY_Q8_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/memory/array.h"
#include "engine/memory/block_pool.h"

namespace aethergraph {

// Writes the values to `row`, each to within half of the scale. It refuses a
// value that is not finite, unless all are NaN, as a missing row's are.
absl::Status QuantizeRow(std::span<const float> values, std::byte* row);

// Reads as many values from `row` as `values` has room for, which must be all.
void DequantizeRow(const std::byte* row, std::span<float> values);

// Returns a matrix of float32 as kQ8. An error names the row.
absl::StatusOr<Array> Quantize(const Array& matrix);

// Returns a matrix of kQ8 as float32, in memory from `pool` if there is one.
absl::StatusOr<Array> Dequantize(const Array& matrix,
                                 BlockPool* pool = nullptr);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_Q8_H_
