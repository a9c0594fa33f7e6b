// Narrows numbers to float32, float16 or bfloat16, rounding to even.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "engine/base/array.h"
#include "engine/base/job.h"

namespace aethergraph {

// Refuses a finite value that would become infinite.
absl::Status StoreFloat(double value, DType dtype, std::byte* out);

absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_
