// Converts features to the type in which they are stored.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_

#include "absl/status/statusor.h"
#include "engine/memory/array.h"
#include "engine/threads/job.h"

namespace aethergraph {

// Converts a whole column to `dtype`, which is float32, float16 or bfloat16.
absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_
