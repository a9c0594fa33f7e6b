// Reads features and labels from .npy, AETHFEAT, text and Parquet files.

#ifndef AETHERGRAPH_ENGINE_IMPORT_FORMATS_ATTRIBUTE_READER_H_
#define AETHERGRAPH_ENGINE_IMPORT_FORMATS_ATTRIBUTE_READER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "engine/import/building/attribute_rows.h"
#include "engine/import/building/graph_builder.h"

namespace aethergraph {

struct AttributeFile {
  Path path;
  std::string attribute;
  // From a table, features become floats. Labels become int64 if they are all
  // integers or all names of classes, and else float32.
  bool is_labels = false;
  // Whose ids its rows may have. Without one, it has neither ids nor a header.
  std::optional<uint32_t> node_type = {};
};

absl::StatusOr<AttributeRows> ReadAttribute(const AttributeFile& file,
                                            GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ATTRIBUTE_READER_H_
