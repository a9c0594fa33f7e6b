// One array in a file: AETHFEAT for the matrices that it can hold, AETHCOLM for
// all others. See docs/formats.md.

#ifndef AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_
#define AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/formats/read_options.h"
#include "engine/memory/array.h"
#include "engine/os/file_system.h"

namespace aethergraph {

// Whether it is a matrix of float32, float16 or bfloat16.
bool FitsFeatureFile(const Array& array);

// Whether rows of this shape and size can be left on disk. Single numbers, such
// as labels and times, are always mapped.
bool CanStayOnDisk(const Shape& row_shape, uint64_t row_bytes);

// `all_bytes` is the size of all the graph's columns that can stay on disk, if
// there are others.
absl::StatusOr<Array> ReadColumnFile(const Path& path,
                                     const ReadOptions& options,
                                     uint64_t all_bytes = 0);

// Creates and syncs the file.
absl::Status WriteColumnFile(FileSystem& files, const Path& path,
                             const Array& array);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_FORMATS_COLUMN_FILE_H_
