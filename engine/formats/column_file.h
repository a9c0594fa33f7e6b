// Files that hold one array. A matrix of float32, float16 or bfloat16 is stored
// as AETHFEAT (a feature file), and any other array as AETHCOLM. See
// docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_
#define AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/coding.h"
#include "engine/formats/read_options.h"
#include "engine/memory/array.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Whether `array` is a matrix of float32, float16 or bfloat16.
bool FitsFeatureFile(const Array& array);

// Whether a column with such rows can be read from disk on demand instead of
// being mapped. Columns with one number a row, such as labels and times, are
// always mapped.
bool CanStayOnDisk(const Shape& row_shape, uint64_t row_bytes);

// Opens a file of either format. `all_bytes` is the total size of the graph's
// columns that can stay on disk, which decides whether they do. It may be 0 for
// a file that is opened on its own.
absl::StatusOr<Array> ReadColumnFile(const Path& path,
                                     const ReadOptions& options,
                                     uint64_t all_bytes = 0);

// Like ReadColumnFile, but takes only the rows of `options.shard` from a file
// that has all, and whose data has this `checksum`. Unless they are copied to
// memory, the result is strided; see RowReader.
absl::StatusOr<Array> ReadOwnRows(const Path& path, uint32_t checksum,
                                  const ReadOptions& options,
                                  uint64_t all_bytes);

// Returns the array in the bytes of a file, without copying it.
absl::StatusOr<Array> ParseColumnFile(const Buffer& file);

// Compares the CRC32C of a file's contents with the one that a manifest has.
absl::Status CheckChecksum(uint32_t actual, uint32_t expected);

// Returns the bytes that precede the array's data in its file.
Encoder ColumnFileHeader(const Array& array);

// Creates and syncs the file.
absl::Status WriteColumnFile(FileSystem& files, const Path& path,
                             const Array& array);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_
