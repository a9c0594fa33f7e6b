#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_SOURCE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/formats/typed_table.h"
#include "engine/import/tables/spec.h"

namespace aethergraph {

// How an attribute is read from one table. This is its spec together with what
// the table says of its columns.
struct AttributeSource {
  enum class Rows : uint8_t { kSingle, kVector, kList };

  // `positions` are those of the spec's columns in `table`.
  static absl::StatusOr<AttributeSource> Of(const AttributeSpec& spec,
                                            const TypedTable& table,
                                            std::vector<size_t> positions);

  const AttributeSpec& spec;
  std::vector<size_t> positions;
  AttributeSpec::Kind kind = spec.kind;
  DType dtype = spec.dtype;  // This applies if `kind` is kNumber.
  Rows rows = Rows::kSingle;
  bool nested = false;    // Whether the column is one of Arrow's lists.
  bool unparsed = false;  // Whether text may spell numbers and dates.
  char decimal = 0;
  bool has_semicolons = false;  // See TypedTable.
  std::optional<int> time_digits = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_ATTRIBUTE_SOURCE_H_
