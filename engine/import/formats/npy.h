#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "engine/memory/array.h"

namespace aethergraph {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Parses a file that numpy.save wrote. The array points into `file`, unless it
// is big-endian or in Fortran order and so must be copied.
absl::StatusOr<Array> ReadNpy(const Buffer& file);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_
