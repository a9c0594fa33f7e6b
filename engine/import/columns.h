#ifndef AETHERGRAPH_ENGINE_IMPORT_COLUMNS_H_
#define AETHERGRAPH_ENGINE_IMPORT_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/import/fields.h"

namespace aethergraph {

// Which field of a line holds what.
struct Columns {
  // From a list such as "src,-,dst,weight", where "-" skips a field.
  static absl::StatusOr<Columns> FromList(std::string_view list);

  // By the usual names, such as "source" and "target". Where those are missing,
  // the ends are the first two named fields.
  static absl::StatusOr<Columns> FromHeader(const Fields& names);
  static bool NamesBothEnds(const Fields& names);

  // How many fields a line needs, and whether field `i` is one that is read.
  size_t width() const;
  bool Reads(size_t i) const {
    return i == src || i == dst || i == weight || i == time;
  }

  size_t src = 0;
  size_t dst = 1;
  std::optional<size_t> weight;
  std::optional<size_t> time;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_COLUMNS_H_
