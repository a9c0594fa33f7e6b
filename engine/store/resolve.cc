#include "engine/store/resolve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"
#include "engine/memory/ragged.h"

namespace aethergraph {
namespace {

// "weight" is short for an edge's weight, unless an attribute has that name.
constexpr std::string_view kShortWeight = "weight";

absl::Status NoSuchAttribute(const absl::Status& cause) {
  return Invalid(cause.message(), "; declare it with add_attribute");
}

// Rows may come in the attribute's shape, each flattened, or all in one list.
absl::Status Reshape(Array& values, uint64_t rows,
                     const AttributeInfo& attribute) {
  Shape shape = WithRows(rows, attribute.row_shape);
  const uint64_t length = RowBytes(DType::kUInt8, attribute.row_shape);
  if (values.shape.empty()) values.shape = {1};  // A lone number.
  if (values.shape != shape && values.shape != Shape{rows, length} &&
      values.shape != Shape{rows * length}) {
    return Invalid("attribute ", Quote(attribute.name), " needs shape (",
                   absl::StrJoin(shape, ", "), "), not (",
                   absl::StrJoin(values.shape, ", "), ")");
  }
  values.shape = std::move(shape);
  return absl::OkStatus();
}

// The list of a single id need not be inside a list of rows.
absl::Status WrapLoneList(Array& values, DType dtype) {
  if (!IsRagged(values.dtype)) {
    if (values.shape.size() == 1) values.shape = {1, values.rows()};
  } else if (values.dtype == DType::kText && dtype == DType::kTextList) {
    AG_RETURN_IF_ERROR(CheckRagged(values));
    std::string items;
    for (uint64_t i = 0; i < values.rows(); ++i) {
      AG_ASSIGN_OR_RETURN(const RowSpan item, RowAt(values, i));
      items.append(AsText(item)).push_back(kItemEnd);
    }
    const std::array<int64_t, 2> offsets = {0, std::ssize(items)};
    AG_ASSIGN_OR_RETURN(
        values, MakeRagged(dtype, offsets, std::as_bytes(std::span(items))));
  }
  return absl::OkStatus();
}

absl::Status CheckNoDigitsLost(const Array& values, DType target) {
  if (IsRagged(target) && !HoldsText(target)) {
    return CheckNoDigitsLost(IsRagged(values.dtype) ? ValuesOf(values) : values,
                             ElementOf(target));
  }
  if (values.dtype != DType::kFloat64 || IsFloat(target) ||
      target == DType::kQ8) {
    return absl::OkStatus();
  }
  for (const double value : values.As<double>()) {
    if (!(std::abs(value) >= 0x1p53)) continue;
    return Invalid(std::format("{}", value), " is too large to read exactly");
  }
  return absl::OkStatus();
}

// Resolves the operations of one write.
class Resolver {
 public:
  // `events` is null unless the write came as events.
  Resolver(const Schema& schema, const Events* events,
           std::vector<Operation>& out)
      : schema_(schema), events_(events), out_(out) {}

  absl::Status Add(Operation operation) {
    AG_RETURN_IF_ERROR(
        std::visit([this](auto& typed) { return Complete(typed); }, operation));
    out_.push_back(std::move(operation));
    return absl::OkStatus();
  }

 private:
  // Most operations have no rows, and are complete as they are.
  absl::Status Complete(auto&) { return absl::OkStatus(); }

  absl::Status Complete(UpdateFeatures& update) {
    AG_RETURN_IF_ERROR(schema_.Check(update.type));
    ExpandName(update.type, update.rows.name);
    return Convert(update.type, update.rows,
                   CountOf(update.ids, update.external_ids));
  }

  absl::Status Complete(InsertEdges& insert) {
    const TypeId type = {Kind::kEdge, insert.edge_type};
    AG_RETURN_IF_ERROR(schema_.Check(type));
    const uint64_t count = CountOf(insert.src, insert.external_src);
    for (NamedArray& rows : insert.attributes) {
      ExpandName(type, rows.name);
      const std::optional<AttributeInfo> automatic =
          schema_[type].Find(rows.name) ? std::nullopt
                                        : AutomaticAttribute(rows.name);
      if (automatic) out_.emplace_back(AddAttribute{type, *automatic});
      AG_RETURN_IF_ERROR(automatic ? Convert(*automatic, rows.values, count)
                                   : Convert(type, rows, count));
    }
    return absl::OkStatus();
  }

  void ExpandName(TypeId type, std::string& name) const {
    if (type.kind == Kind::kEdge && name == kShortWeight &&
        !schema_[type].Find(name)) {
      name = kWeightAttribute;
    }
  }

  absl::Status Convert(TypeId type, NamedArray& rows, uint64_t count) const {
    const absl::StatusOr<size_t> index = schema_[type].Require(rows.name);
    if (!index.ok()) return NoSuchAttribute(index.status());
    return Convert(schema_[type].attributes[*index], rows.values, count);
  }

  absl::Status Convert(const AttributeInfo& attribute, Array& values,
                       uint64_t count) const {
    if (events_ != nullptr && HoldsText(attribute.dtype)) {
      const auto text = std::ranges::find(events_->as_text, attribute.name,
                                          &NamedArray::name);
      if (text != events_->as_text.end()) values = text->values;
    }
    if (IsRagged(attribute.dtype)) {
      if (count == 1) AG_RETURN_IF_ERROR(WrapLoneList(values, attribute.dtype));
    } else if (!IsRagged(values.dtype)) {
      AG_RETURN_IF_ERROR(Reshape(values, count, attribute));
    }
    if (values.dtype == attribute.dtype) return absl::OkStatus();
    absl::StatusOr<Array> converted = ConvertNumbers(values, attribute.dtype);
    absl::Status status = converted.status();
    if (events_ != nullptr && events_->floats_from_text) {
      status.Update(CheckNoDigitsLost(values, attribute.dtype));
    }
    if (!status.ok()) return At("attribute " + Quote(attribute.name), status);
    values = *std::move(converted);
    return absl::OkStatus();
  }

  const Schema& schema_;
  const Events* const events_;
  std::vector<Operation>& out_;
};

// Returns the events' ids as edge ids. A stream that names nodes by external
// ids marks every id as one, since only the schema tells which are of edges.
absl::StatusOr<Array> EdgeIdsOf(const Events& events) {
  const External& given = events.external_ids;
  if (!given) return events.ids;
  AG_ASSIGN_OR_RETURN(const Buffer ids, AllocateFor<int64_t>(given.size()));
  std::ranges::copy(given.numbers(), ids.As<int64_t>().begin());
  for (size_t i = 0; given.is_text() && i < given.size(); ++i) {
    if (absl::SimpleAtoi(given[i], &ids.As<int64_t>()[i])) continue;
    return Invalid(Quote(given[i]), " is not the id of an edge");
  }
  return Array{DType::kInt64, {given.size()}, ids};
}

// An update of several attributes becomes an operation for each.
absl::Status AddUpdates(const Events& events, const Schema& schema,
                        const TypeName& name, Resolver& resolver) {
  if (events.attributes.empty()) return Invalid("an update names no attribute");
  AG_ASSIGN_OR_RETURN(const TypeId type,
                      FindUpdatedType(schema, events.attributes.front().name,
                                      std::nullopt, name));
  if (events.size() == 0) return absl::OkStatus();
  const bool of_nodes = type.kind == Kind::kNode;
  AG_ASSIGN_OR_RETURN(const Array ids,
                      of_nodes ? events.ids : EdgeIdsOf(events));
  for (const NamedArray& rows : events.attributes) {
    AG_RETURN_IF_ERROR(resolver.Add(UpdateFeatures{
        type, ids, rows, of_nodes ? events.external_ids : External(),
        /*add=*/events.action == Action::kAddToFeatures}));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<AttributeInfo> AutomaticAttribute(std::string_view name) {
  if (name != kTimeAttribute && name != kWeightAttribute) return std::nullopt;
  return AttributeInfo{std::string(name),
                       name == kTimeAttribute ? DType::kInt64 : DType::kFloat32,
                       {}};
}

absl::StatusOr<TypeId> FindUpdatedType(const Schema& schema,
                                       std::string_view attribute,
                                       std::optional<Kind> kind,
                                       const TypeName& name) {
  absl::StatusOr<TypeId> type = FindOwner(schema, attribute, kind, name);
  if (type.ok() && schema[*type].Find(attribute)) return type;
  const auto has_it = [&](TypeId other) {
    return schema[other].Find(attribute).has_value();
  };
  const bool exists = std::ranges::any_of(schema.types(), has_it);
  if (attribute == kShortWeight && kind != Kind::kNode &&
      (type.ok() || !exists)) {
    absl::StatusOr<TypeId> weighted =
        FindOwner(schema, kWeightAttribute, Kind::kEdge, name);
    if (weighted.ok() && schema[*weighted].Find(kWeightAttribute)) {
      return weighted;
    }
  }
  if (type.ok()) {
    return NoSuchAttribute(schema[*type].Require(attribute).status());
  }
  if (exists || !name.empty()) return type;
  return NoSuchAttribute(Invalid("there is no attribute ", Quote(attribute)));
}

absl::Status Resolve(Operation operation, const Schema& schema,
                     std::vector<Operation>& out) {
  return Resolver(schema, /*events=*/nullptr, out).Add(std::move(operation));
}

absl::Status Resolve(const Events& events, const Schema& schema,
                     std::vector<Operation>& out) {
  Resolver resolver(schema, &events, out);
  const TypeName name = NameOfType(events);
  const std::optional<Kind> kind = InfoOf(events.action).kind;
  if (!kind) return AddUpdates(events, schema, name, resolver);
  AG_ASSIGN_OR_RETURN(const TypeId type, FindType(schema, *kind, name));
  if (events.size() == 0) return absl::OkStatus();
  const uint64_t count = schema[type].count;
  switch (events.action) {
    case Action::kInsertEdges:
      return resolver.Add(InsertEdges{type.index, events.ids, events.dst,
                                      events.attributes, events.external_ids,
                                      events.external_dst});
    case Action::kDeleteEdges:
      return resolver.Add(DeleteEdges{type.index, events.ids, events.dst,
                                      events.external_ids,
                                      events.external_dst});
    case Action::kDeleteNodes:
      return resolver.Add(
          DeleteNodes{type.index, events.ids, events.external_ids});
    case Action::kDeleteEdgesById: {
      AG_ASSIGN_OR_RETURN(const Array ids, EdgeIdsOf(events));
      return resolver.Add(DeleteEdgesById{type.index, ids});
    }
    case Action::kDeleteEdgesBefore:
      return resolver.Add(DeleteEdgesBefore{type.index, events.time});
    case Action::kEnsureIds:
      return resolver.Add(AddExternalNodes{
          type.index, events.external_ids
                          ? events.external_ids
                          : External::Numbers(events.ids.As<int64_t>())});
    case Action::kAddNodes:
      return resolver.Add(AddNodes{type.index, events.count});
    case Action::kEnsureNodes:
      if (events.count <= count) return absl::OkStatus();
      return resolver.Add(AddNodes{type.index, events.count - count, count});
    case Action::kUpdateFeatures:
    case Action::kAddToFeatures:
      break;
  }
  std::unreachable();
}

}  // namespace aethergraph
