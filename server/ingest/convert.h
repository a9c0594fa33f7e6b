#ifndef AETHERGRAPH_SERVER_INGEST_CONVERT_H_
#define AETHERGRAPH_SERVER_INGEST_CONVERT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/import/text/cell.h"
#include "engine/memory/array.h"

namespace aethergraph {

// A flat array. It rounds to a float type, but changes no value to fit an
// integer one.
absl::StatusOr<Array> ConvertCells(Cells cells, DType dtype);

// Takes values of any type and shape, in row-major order, as `rows` rows of the
// attribute. They are converted likewise.
absl::StatusOr<Array> ConvertRows(const Array& values, uint64_t rows,
                                  const AttributeInfo& attribute);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_CONVERT_H_
