// Reads a text file, such as CSV or TSV, or a folder of them, as a Table.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_TABLE_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/import/text/dialect.h"
#include "engine/import/text/table.h"
#include "engine/import/text/text_blocks.h"

namespace aethergraph {

// Detects the dialect, and returns a table of the remaining lines of `blocks`
// or of the file at `path`. Comments, titles and headers are skipped.
//
// `path` may also be a folder of parts; see parts.h. They are read as one
// table, in the dialect of the largest, and have a header each or none at all.
absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(TextBlocks blocks,
                                                     const DialectHints& hints);
absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(const Path& path,
                                                     const DialectHints& hints);

// A row of a small metadata file, copied out as strings.
struct TextRow {
  // Parses field `i`, which must be a whole number from 0 to `max`. `what`
  // names the field in the error.
  absl::StatusOr<uint64_t> Count(size_t i, std::string_view what,
                                 uint64_t max) const;

  std::string place;  // The file and line, for messages.
  std::vector<std::string> fields;
};

// Returns up to `max` rows from the start of a metadata file. A file without
// rows is an error.
absl::StatusOr<std::vector<TextRow>> ReadFirstRows(const Path& path,
                                                   size_t max);

// Returns the file's size on disk, or 0 if it is not a regular file.
uint64_t StoredSize(const Path& path);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_TABLE_H_
