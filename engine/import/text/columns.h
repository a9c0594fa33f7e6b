#ifndef AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_
#define AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/import/text/fields.h"

namespace aethergraph {

// A column's name in lower case and without punctuation.
std::string PlainName(std::string_view name);
// Whether that is among `names`, which have spaces between them.
bool IsNamed(std::string_view name, std::string_view names);

// Whether it is such as "user" or "paper_id".
bool NamesNodes(std::string_view name);
// Whether it is what pandas and R put first.
bool NamesRowNumbers(std::string_view name);

// Which field of a row of edges holds what.
struct Columns {
  // From a list such as "src:user,-,dst:item,weight", where "-" skips a field;
  // or, with a header's `names`, such as "src=buyer,dst=product:item".
  static absl::StatusOr<Columns> FromList(std::string_view list,
                                          std::span<const std::string> names);

  // By the usual names, such as "source" and "target". Without both of those,
  // the ends are the first two named fields.
  static absl::StatusOr<Columns> FromHeader(std::span<const std::string> names);
  static bool IsHeader(const Fields& names);

  // How many fields a row needs, and whether field `i` is one that is read.
  size_t width() const;
  bool Reads(size_t i) const {
    return i == src || i == dst || i == weight || i == time || i == relation;
  }

  size_t src = 0;
  size_t dst = 1;
  std::optional<size_t> weight = {};
  std::optional<size_t> time = {};
  std::optional<size_t> relation = {};
  std::string src_type = {};  // Empty for the default.
  std::string dst_type = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TEXT_COLUMNS_H_
