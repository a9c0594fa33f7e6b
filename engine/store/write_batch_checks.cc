// The rules of each operation. Its Check refuses it, or makes its change to the
// schema.

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/features/feature_table.h"
#include "engine/graph/weights.h"
#include "engine/memory/numbers.h"
#include "engine/memory/ragged.h"
#include "engine/store/write_batch.h"

namespace aethergraph {
namespace {

absl::Status CheckEdges(uint32_t edge_type, const Array& src, const Array& dst,
                        const Schema& schema) {
  AG_RETURN_IF_ERROR(schema.Check({Kind::kEdge, edge_type}));
  const EdgeTypeInfo& info = schema.edge_types[edge_type];
  return CheckPairs(src, dst, schema.node_types[info.src].count,
                    schema.node_types[info.dst].count);
}

absl::Status CheckRaggedRows(const NamedArray& rows, uint64_t count,
                             DType dtype) {
  const std::string place = "attribute " + Quote(rows.name);
  if (rows.values.dtype != dtype) {
    return Invalid(place, " needs ", NameOf(dtype), ", not ",
                   NameOf(rows.values.dtype));
  }
  AG_RETURN_IF_ERROR(At(place, CheckRagged(rows.values)));
  if (rows.values.rows() == count) return absl::OkStatus();
  return Invalid(place, " needs ", count, " rows, not ", rows.values.rows());
}

absl::Status CheckRows(const NamedArray& rows, uint64_t count,
                       const TypeInfo& type) {
  AG_ASSIGN_OR_RETURN(const size_t index, type.Require(rows.name));
  const AttributeInfo& info = type.attributes[index];
  if (IsRagged(info.dtype)) return CheckRaggedRows(rows, count, info.dtype);
  const Shape shape = WithRows(count, info.row_shape);
  const Array& values = rows.values;
  if (values.dtype != info.dtype || values.shape != shape) {
    return Invalid("attribute ", Quote(rows.name), " needs ",
                   NameOf(info.dtype), " of shape (",
                   absl::StrJoin(shape, ", "), "), not ", NameOf(values.dtype),
                   " of shape (", absl::StrJoin(values.shape, ", "), ")");
  }
  AG_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(info.dtype, shape));
  if (values.data.size() == size) return absl::OkStatus();
  return Invalid("attribute ", Quote(rows.name), " needs ", size,
                 " bytes, not ", values.data.size());
}

// Also checks weights. An error names an edge by its entry in `ids`, or by its
// position if there are no ids.
absl::Status CheckEdgeRows(const NamedArray& rows, uint64_t count,
                           const TypeInfo& type,
                           std::span<const uint64_t> ids = {}) {
  AG_RETURN_IF_ERROR(CheckRows(rows, count, type));
  if (rows.name != kWeightAttribute || rows.values.shape.size() != 1) {
    return absl::OkStatus();
  }
  std::vector<double> weights(count);
  ReadNumbers(rows.values, {}, weights);
  return CheckWeights(weights, "edge",
                      [&](size_t i) { return ids.empty() ? i : ids[i]; });
}

// Each node's edges are kept in the order of their times.
absl::Status CheckIsNotEdgeTime(TypeId type, std::string_view attribute) {
  if (type.kind == Kind::kNode || attribute != kTimeAttribute) {
    return absl::OkStatus();
  }
  return Invalid(
      "an edge's time cannot change: delete the edge and insert it again");
}

absl::Status CheckRowSize(const AttributeInfo& attribute) {
  if (attribute.row_bytes() <= kMaxLiveRowBytes) return absl::OkStatus();
  return OverLimit("a row of a live attribute takes at most ", kMaxLiveRowBytes,
                   " bytes");
}

absl::Status Check(const InsertEdges& insert, Schema& schema) {
  AG_RETURN_IF_ERROR(
      CheckEdges(insert.edge_type, insert.src, insert.dst, schema));
  EdgeTypeInfo& info = schema.edge_types[insert.edge_type];
  const uint64_t count = insert.src.rows();
  for (const NamedArray& rows : insert.attributes) {
    AG_RETURN_IF_ERROR(CheckEdgeRows(rows, count, info));
  }
  for (const std::string_view name : {kTimeAttribute, kWeightAttribute}) {
    const auto given =
        std::ranges::count(insert.attributes, name, &NamedArray::name);
    if (!info.Find(name) || given == 1) continue;
    return Invalid("edges of type ", Quote(info.name), " need one ",
                   Quote(name), " each");
  }
  constexpr uint64_t kMaxEdgeIds = FeatureTable::kMaxRows;
  if (info.ids.bound + count > kMaxEdgeIds) {
    return OverLimit("a live edge type has at most ", kMaxEdgeIds, " ids");
  }
  info.count += count;
  if (info.attributes.empty()) {
    info.ids.partial |= count > 0;
  } else {
    info.ids.bound += count;
  }
  return absl::OkStatus();
}

absl::Status Check(const DeleteEdges& erase, Schema& schema) {
  return CheckEdges(erase.edge_type, erase.src, erase.dst, schema);
}

absl::Status CheckExpected(std::optional<uint64_t> expected, uint64_t count,
                           std::string_view what) {
  if (expected.value_or(count) == count) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(
      "another writer added ", what, " first, so there are ", count,
      " and not ", expected.value_or(count), ": make the transaction again"));
}

absl::Status Check(const AddNodes& add, Schema& schema) {
  AG_RETURN_IF_ERROR(schema.Check({Kind::kNode, add.node_type}));
  uint64_t& count = schema.node_types[add.node_type].count;
  AG_RETURN_IF_ERROR(CheckExpected(add.expected_first, count, "nodes"));
  AG_RETURN_IF_ERROR(CheckNodeCount(add.count));
  return CheckNodeCount(count += add.count);
}

// Returns how many rows an update of nodes has; see shard_log.h.
uint64_t RowsOfUpdate(const UpdateFeatures& update, const Schema& schema) {
  if (schema.shard.whole()) return update.ids.rows();
  const std::optional<size_t> index =
      schema[update.type].Find(update.rows.name);
  const Shard shard = index ? schema.ShardOf({update.type, *index}) : Shard();
  return std::ranges::count_if(update.ids.As<uint64_t>(),
                               [&](uint64_t id) { return shard.Owns(id); });
}

absl::Status Check(const UpdateFeatures& update, Schema& schema) {
  const TypeId type = update.type;
  AG_RETURN_IF_ERROR(schema.Check(type));
  AG_RETURN_IF_ERROR(CheckIdArray(update.ids, schema.PublicIdBound(type),
                                  NameOf(type.kind), type.kind));
  if (update.add && IsRagged(update.rows.values.dtype)) {
    return Invalid("nothing can be added to attribute ",
                   Quote(update.rows.name), ": rows of ",
                   NameOf(update.rows.values.dtype), " can only be set");
  }
  if (type.kind == Kind::kNode) {
    return CheckRows(update.rows, RowsOfUpdate(update, schema), schema[type]);
  }
  AG_RETURN_IF_ERROR(CheckIsNotEdgeTime(type, update.rows.name));
  // What is added to a weight may be negative. The sums are checked later.
  if (update.add) {
    return CheckRows(update.rows, update.ids.rows(), schema[type]);
  }
  return CheckEdgeRows(update.rows, update.ids.rows(), schema[type],
                       update.ids.As<uint64_t>());
}

absl::Status Check(const AddNodeType& add, Schema& schema) {
  AG_RETURN_IF_ERROR(CheckExpected(add.expected_index, schema.node_types.size(),
                                   "node types"));
  return schema.AddNodeType(add.name, 0);
}

absl::Status Check(const AddEdgeType& add, Schema& schema) {
  AG_RETURN_IF_ERROR(CheckExpected(add.expected_index, schema.edge_types.size(),
                                   "edge types"));
  return schema.AddEdgeType(add.src, add.relation, add.dst);
}

absl::Status Check(const AddAttribute& add, Schema& schema) {
  AG_RETURN_IF_ERROR(schema.Check(add.type));
  if (std::ranges::contains(schema[add.type].attributes, add.attribute)) {
    return absl::OkStatus();
  }
  if (const auto other = schema[add.type].Find(add.attribute.name)) {
    const AttributeInfo& info = schema[add.type].attributes[*other];
    if (IsRagged(info.dtype)) {
      return Invalid("attribute ", Quote(info.name), " exists already, as ",
                     NameOf(info.dtype));
    }
    return Invalid("attribute ", Quote(info.name), " exists already, as ",
                   NameOf(info.dtype), " with rows of shape (",
                   absl::StrJoin(info.row_shape, ", "), ")");
  }
  if (add.type.kind == Kind::kEdge && add.attribute.name == kTimeAttribute) {
    if (add.attribute.dtype != DType::kInt64 ||
        !add.attribute.row_shape.empty()) {
      return Invalid("an edge's time must be one int64");
    }
    if (schema[add.type].count > 0) {
      return Invalid("edge type ", Quote(schema[add.type].name),
                     " has edges without times, so it cannot take timed ones");
    }
  }
  if (add.type.kind == Kind::kEdge) {
    schema.edge_types[add.type.index].ids.partial = false;
  }
  AG_RETURN_IF_ERROR(schema.AddAttribute(add.type, add.attribute));
  return CheckRowSize(add.attribute);
}

absl::Status Check(const AddIdMap& add, Schema& schema) {
  const TypeId type = {Kind::kNode, add.node_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  if (add.kind == ExternalIds::kNone || add.kind > ExternalIds::kText) {
    return Invalid("external ids are text, int64 or uint64");
  }
  const ExternalIds before = std::exchange(schema[type].external_ids, add.kind);
  if (before == ExternalIds::kNone || before == add.kind) {
    return absl::OkStatus();
  }
  return Invalid(schema.Label(type), " has external ids of another kind");
}

absl::Status Check(const AddExternalNodes& add, Schema& schema) {
  const TypeId type = {Kind::kNode, add.node_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  const ExternalIds kind = schema[type].external_ids;
  if (kind == ExternalIds::kNone ||
      add.ids.is_text() != (kind == ExternalIds::kText)) {
    return Invalid(schema.Label(type), " has no id map for such ids");
  }
  for (size_t i = 0; add.ids.is_text() && i < add.ids.size(); ++i) {
    const std::string_view id = add.ids[i];
    if (id.empty() || id.size() > kMaxExternalIdBytes || !IsUtf8(id)) {
      return Invalid(Quote(id), " cannot be an external id of ",
                     schema.Label(type), ": that has 1 to ",
                     kMaxExternalIdBytes, " bytes of UTF-8");
    }
  }
  return CheckNodeCount(schema[type].count += add.ids.size());
}

absl::Status Check(const DeleteNodes& erase, Schema& schema) {
  const TypeId type = {Kind::kNode, erase.node_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  return CheckIdArray(erase.ids, schema[type].count, "node", Kind::kNode);
}

absl::Status Check(const DeleteEdgesById& erase, Schema& schema) {
  const TypeId type = {Kind::kEdge, erase.edge_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  return CheckIdArray(erase.ids, schema.PublicIdBound(type), "edge",
                      Kind::kEdge);
}

absl::Status Check(const DeleteEdgesBefore& erase, Schema& schema) {
  const TypeId type = {Kind::kEdge, erase.edge_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  const EdgeTypeInfo& info = schema.edge_types[erase.edge_type];
  // A type becomes timed with its first edges, so an empty one may yet be.
  if (info.timed() || info.count == 0) return absl::OkStatus();
  return Invalid("the edges of ", schema.Label(type), " have no times");
}

absl::Status Check(const SetReverse& set, Schema& schema) {
  return schema.SetMirror(set.edge_type, set.reverse);
}

// Returns the position of an attribute that is to be dropped or renamed.
absl::StatusOr<size_t> FindRemovable(const Schema& schema, TypeId type,
                                     std::string_view name) {
  AG_RETURN_IF_ERROR(schema.Check(type));
  if (type.kind == Kind::kEdge && name == kTimeAttribute &&
      schema.edge_types[type.index].timed()) {
    return Invalid("the attribute \"time\" orders the edges of ",
                   schema.Label(type), ", so it cannot be dropped or renamed");
  }
  return schema[type].Require(name);
}

absl::Status Check(const DropAttribute& drop, Schema& schema) {
  AG_ASSIGN_OR_RETURN(const size_t index,
                      FindRemovable(schema, drop.type, drop.name));
  std::vector<AttributeInfo>& attributes = schema[drop.type].attributes;
  attributes.erase(attributes.begin() + static_cast<ptrdiff_t>(index));
  return absl::OkStatus();
}

absl::Status Check(const RenameAttribute& rename, Schema& schema) {
  AG_ASSIGN_OR_RETURN(const size_t index,
                      FindRemovable(schema, rename.type, rename.name));
  AG_RETURN_IF_ERROR(CheckStoredName(rename.new_name));
  AG_RETURN_IF_ERROR(CheckIsNotEdgeTime(rename.type, rename.new_name));
  if (schema[rename.type].Find(rename.new_name)) {
    return Invalid("attribute ", Quote(rename.new_name), " exists already");
  }
  schema[rename.type].attributes[index].name = rename.new_name;
  return absl::OkStatus();
}

// Checks that a type whose attribute becomes `attribute` can still take the
// rows of each type that it mirrors.
absl::Status CheckStillMirrors(uint32_t edge_type,
                               const AttributeInfo& attribute,
                               const Schema& schema) {
  for (uint32_t i = 0; i < schema.edge_types.size(); ++i) {
    const EdgeTypeInfo& other = schema.edge_types[i];
    if (i == edge_type || other.mirror != edge_type ||
        !other.Find(attribute.name) ||
        std::ranges::contains(other.attributes, attribute)) {
      continue;
    }
    return Invalid("attribute ", Quote(attribute.name),
                   " must keep the element type and shape that it has in ",
                   schema.Label({Kind::kEdge, i}), ", whose reverse this is");
  }
  return absl::OkStatus();
}

absl::Status Check(const ReplaceAttribute& replace, Schema& schema) {
  const auto& [name, values] = replace.rows;
  const TypeId type = replace.type;
  AG_RETURN_IF_ERROR(schema.Check(type));
  AG_RETURN_IF_ERROR(CheckIsNotEdgeTime(type, name));
  AG_RETURN_IF_ERROR(ReplacedBytes(replace).status());
  const AttributeInfo attribute = {name, values.dtype, values.row_shape()};
  if (values.rows() >
      schema.ShardOf(type, attribute).RowsFor(schema.PublicIdBound(type))) {
    return WrongRowCount(replace, schema);
  }
  AG_RETURN_IF_ERROR(
      At(Quote(name),
         ByteSize(values.dtype, WithRows(1, attribute.row_shape)).status()));
  AG_RETURN_IF_ERROR(CheckRowSize(attribute));
  if (type.kind == Kind::kEdge) {
    AG_RETURN_IF_ERROR(CheckStillMirrors(type.index, attribute, schema));
    schema.edge_types[type.index].ids.partial = false;
  }
  if (const std::optional<size_t> index = schema[type].Find(name)) {
    schema[type].attributes[*index] = attribute;
  } else {
    AG_RETURN_IF_ERROR(schema.AddAttribute(type, attribute));
  }
  return type.kind == Kind::kNode
             ? CheckRows(replace.rows, values.rows(), schema[type])
             : CheckEdgeRows(replace.rows, values.rows(), schema[type]);
}

}  // namespace

absl::Status AdmitAlone(const Operation& operation, Schema& schema) {
  return std::visit([&](const auto& typed) { return Check(typed, schema); },
                    operation);
}

}  // namespace aethergraph
