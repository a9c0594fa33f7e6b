// Narrows a whole column to float32, float16 or bfloat16.

#ifndef AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_
#define AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_

#include "absl/status/statusor.h"
#include "engine/memory/array.h"
#include "engine/threads/job.h"

namespace aethergraph {

absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_BUILDING_FLOATS_H_
