// Narrows a whole column to float32, float16 or bfloat16.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_
#define AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_

#include "absl/status/statusor.h"
#include "engine/base/array.h"
#include "engine/base/job.h"

namespace aethergraph {

absl::StatusOr<Array> ToFloats(const Array& values, DType dtype, Job& job);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FLOATS_H_
