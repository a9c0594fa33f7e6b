#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "engine/memory/array.h"

namespace aethergraph {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// What the start of a .npy file says about its array.
struct NpyHeader {
  DType dtype = DType::kUInt8;
  Shape shape;
  bool fortran = false;
  bool big_endian = false;
  uint64_t offset = 0;  // Where the data starts in the file.
  uint64_t bytes = 0;   // The size of the data.
};

// Parses the header. `start` need not reach further than that.
absl::StatusOr<NpyHeader> ReadNpyHeader(const Buffer& start);

// Parses a file that numpy.save wrote. The array points into `file`, unless it
// is big-endian or in Fortran order and so must be copied.
absl::StatusOr<Array> ReadNpy(const Buffer& file);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_NPY_H_
