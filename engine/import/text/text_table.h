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

// The lines that are left of `blocks`, without comments, titles and headers.
absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(TextBlocks blocks,
                                                     const DialectHints& hints);
absl::StatusOr<std::shared_ptr<Table>> OpenTextTable(const Path& path,
                                                     const DialectHints& hints);

struct TextRow {
  // Field `i`, which must be a whole number from 0 to `most`.
  absl::StatusOr<uint64_t> Count(size_t i, std::string_view what,
                                 uint64_t most) const;

  std::string place;
  std::vector<std::string> fields;
};

// The first rows of a file of metadata, which has at least one.
absl::StatusOr<std::vector<TextRow>> ReadFirstRows(const Path& path,
                                                   size_t most);

// Zero for what is not a regular file.
uint64_t StoredSize(const Path& path);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_TEXT_TABLE_H_
