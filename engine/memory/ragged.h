// Ragged arrays, whose rows vary in length: text, lists of numbers and lists of
// text. One buffer holds it all, so files, logs and replies carry a ragged
// array as they carry any other:
//
//   shape: {rows, values}      data: int64 offsets[rows + 1], then the values
//
// Row i has the values from offsets[i] up to offsets[i + 1]. The values of text
// are the bytes of its UTF-8, and in a list of text, kItemEnd follows each
// item. So the rows ["ab", "c"] and [] have the offsets 0 5 5, and the values
// 'a' 'b' kItemEnd 'c' kItemEnd. A row of no values stands where a dense array
// would have zeros.

#ifndef AETHERGRAPH_ENGINE_MEMORY_RAGGED_H_
#define AETHERGRAPH_ENGINE_MEMORY_RAGGED_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/base/buffer.h"
#include "engine/memory/array.h"

namespace aethergraph {

inline constexpr char kItemEnd = '\xff';  // UTF-8 never has this byte.
inline constexpr uint64_t kMaxRaggedRowBytes = uint64_t{16} << 20;

using RowSpan = std::span<const std::byte>;

// These two require that the array's data has the size that its shape implies.
inline std::span<int64_t> OffsetsOf(const Array& ragged) {
  return ragged.As<int64_t>().first(ragged.rows() + 1);
}
// Returns a flat array that shares the ragged one's memory.
Array ValuesOf(const Array& ragged);

// Returns an array whose offsets and values are zero, for the caller to fill.
absl::StatusOr<Array> AllocateRagged(DType dtype, uint64_t rows,
                                     uint64_t values);

// Returns an array with a copy of the offsets and the values.
absl::StatusOr<Array> MakeRagged(DType dtype, std::span<const int64_t> offsets,
                                 RowSpan values);

// Checks the size, the offsets, the length of each row, and any UTF-8.
absl::Status CheckRagged(const Array& ragged);

// Returns the bytes of a row that exists, in a dense or a ragged array. The
// offsets may lie in a file that has not been validated, so they are checked.
absl::StatusOr<RowSpan> RowAt(const Array& array, uint64_t row);

// Sets rows[i] to what RowAt returns for ids[i], and is faster. An id past the
// array's end has an empty row. `Id` is uint32_t or uint64_t.
template <class Id>
absl::Status FindRows(const Array& ragged, std::span<const Id> ids,
                      std::span<RowSpan> rows);

// Sets rows[i] to the bytes of row `first + i`, which stay where they are.
using RowFinder =
    absl::FunctionRef<absl::Status(uint64_t first, std::span<RowSpan> rows)>;
// Returns the memory for a ragged array of this shape.
using RaggedAllocator = absl::FunctionRef<absl::StatusOr<Buffer>(const Shape&)>;

// Copies `count` rows into a new array. It calls `find` for a block of rows at
// a time, in two passes, so that it needs no memory but the result's. It never
// reads from that, which a client may share.
absl::StatusOr<Array> PackRows(DType dtype, uint64_t count, RowFinder find);
absl::StatusOr<Array> PackRows(DType dtype, uint64_t count, RowFinder find,
                               RaggedAllocator allocate);

// Returns an array of `count` rows, whose row i is row_of(i) of `ragged`, or is
// empty if that is past the end.
absl::StatusOr<Array> TakeRows(const Array& ragged, uint64_t count,
                               absl::FunctionRef<uint64_t(uint64_t)> row_of);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_MEMORY_RAGGED_H_
