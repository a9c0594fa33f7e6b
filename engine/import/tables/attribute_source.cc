#include "engine/import/tables/attribute_source.h"

#include <utility>

#include "engine/base/status.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

using AttributeKind = AttributeSpec::Kind;
using ColumnKind = ColumnType::Kind;
using Rows = AttributeSource::Rows;

// Returns the type that several columns have in common, if any.
ColumnType CommonType(const TypedTable& table,
                      std::span<const size_t> positions) {
  ColumnType common = table.types[positions[0]];
  for (const size_t position : positions) {
    const ColumnType& type = table.types[position];
    if (type.kind != common.kind || type.dtype != common.dtype) {
      common.kind = ColumnKind::kByCell;
    }
  }
  return common;
}

Rows RowsOf(const AttributeSpec& spec, const ColumnType& type) {
  using Nesting = ColumnType::Nesting;
  if (spec.vector) return *spec.vector ? Rows::kVector : Rows::kList;
  if (!spec.split.empty()) return Rows::kList;
  if (type.nesting == Nesting::kNone) return Rows::kSingle;
  const bool is_vector =
      type.kind == ColumnKind::kNumber &&
      (type.nesting == Nesting::kFixedList || IsFloat(type.dtype));
  return is_vector ? Rows::kVector : Rows::kList;
}

}  // namespace

absl::StatusOr<AttributeSource> AttributeSource::Of(
    const AttributeSpec& spec, const TypedTable& table,
    std::vector<size_t> positions) {
  const ColumnType type = CommonType(table, positions);
  AttributeSource source = {spec, std::move(positions)};
  source.rows = RowsOf(spec, type);
  source.has_semicolons = table.has_semicolons;
  for (const size_t position : source.positions) {
    source.nested |=
        table.types[position].nesting != ColumnType::Nesting::kNone;
  }
  if (source.nested && (source.positions.size() > 1 || !spec.split.empty())) {
    return Invalid(spec.place, ": in ", table.info.name,
                   " the column holds lists, so it takes neither split nor "
                   "further columns");
  }
  // Text is parsed if it is asked to be something else.
  source.unparsed = type.kind == ColumnKind::kUnparsed || !spec.split.empty() ||
                    (spec.kind != AttributeKind::kByColumn &&
                     spec.kind != AttributeKind::kText);
  if (source.kind == AttributeKind::kByColumn) {
    if (!spec.split.empty()) {
      if (source.rows == Rows::kList) source.kind = AttributeKind::kText;
    } else if (type.kind == ColumnKind::kText) {
      source.kind = AttributeKind::kText;
    } else if (type.kind == ColumnKind::kDate) {
      source.kind = AttributeKind::kDate;
    } else if (type.kind == ColumnKind::kNumber) {
      source.kind = AttributeKind::kNumber;
      source.dtype = type.dtype;
    }
  }
  if (source.rows != Rows::kSingle && (source.kind == AttributeKind::kTime ||
                                       source.kind == AttributeKind::kWeight)) {
    return Invalid(spec.place, ": this must be one value in each row");
  }
  if (source.kind == AttributeKind::kText && source.rows == Rows::kVector) {
    return Invalid(spec.place,
                   ": a vector holds numbers, but this is text; "
                   "set dtype to parse it, or vector = false for a list");
  }
  if (source.kind == AttributeKind::kNumber && source.dtype == DType::kQ8 &&
      source.rows != Rows::kVector) {
    return Invalid(spec.place, ": q8 is for vectors");
  }
  return source;
}

}  // namespace aethergraph
