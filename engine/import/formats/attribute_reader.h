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

// A file that holds one attribute, and how to read it.
struct AttributeFile {
  Path path;
  std::string attribute;  // The name to give the attribute.
  // Decides the element type of values from text or Parquet. Features become
  // floats. Labels become int64 if they are all integers or all names of
  // classes, and otherwise float32.
  bool is_labels = false;
  // The node type whose ids the rows may have. If unset, the file is read as
  // plain values, with neither ids nor a header.
  std::optional<uint32_t> node_type = {};
};

// Reads the file, whose format is detected from its contents and name.
absl::StatusOr<AttributeRows> ReadAttribute(const AttributeFile& file,
                                            GraphBuilder& builder);

// Does the same for an array that has been read from the file.
absl::StatusOr<AttributeRows> ToAttributeRows(const AttributeFile& file,
                                              Array array,
                                              GraphBuilder& builder);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_FORMATS_ATTRIBUTE_READER_H_
