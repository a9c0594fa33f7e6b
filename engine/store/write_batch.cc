#include "engine/store/write_batch.h"

#include <algorithm>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/features/feature_table.h"
#include "engine/graph/weights.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

absl::Status CheckEdges(uint32_t edge_type, const Array& src, const Array& dst,
                        const Schema& schema) {
  AG_RETURN_IF_ERROR(schema.Check({Kind::kEdge, edge_type}));
  const EdgeTypeInfo& info = schema.edge_types[edge_type];
  return CheckPairs(src, dst, schema.node_types[info.src].count,
                    schema.node_types[info.dst].count);
}

absl::Status CheckRows(const NamedArray& rows, uint64_t count,
                       const TypeInfo& type) {
  AG_ASSIGN_OR_RETURN(const size_t index, type.Require(rows.name));
  const AttributeInfo& info = type.attributes[index];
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

absl::Status Check(const UpdateFeatures& update, Schema& schema) {
  const TypeId type = update.type;
  AG_RETURN_IF_ERROR(schema.Check(type));
  AG_RETURN_IF_ERROR(CheckIdArray(update.ids, schema.PublicIdBound(type),
                                  NameOf(type.kind), type.kind));
  if (type.kind == Kind::kNode) {
    return CheckRows(update.rows, update.ids.rows(), schema[type]);
  }
  if (update.rows.name == kTimeAttribute) {
    return Invalid(
        "an edge's time cannot change: delete the edge and insert it again");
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
  AG_RETURN_IF_ERROR(schema.AddAttribute(add.type, add.attribute));
  if (add.attribute.row_bytes() <= kMaxLiveRowBytes) return absl::OkStatus();
  return OverLimit("a row of a live attribute takes at most ", kMaxLiveRowBytes,
                   " bytes");
}

}  // namespace

absl::Status CheckIdArray(const Array& ids, uint64_t bound,
                          std::string_view role, Kind kind) {
  if (ids.dtype != DType::kInt64 ||
      ids.shape != Shape{ids.As<int64_t>().size()}) {
    return Invalid("ids must be a flat array of int64");
  }
  if (ids.rows() > kMaxRowsWritten) {
    return OverLimit("one write takes at most ", kMaxRowsWritten, " ids");
  }
  return CheckIds(ids.As<int64_t>(), bound, role, kind);
}

absl::Status CheckPairs(const Array& src, const Array& dst, uint64_t src_bound,
                        uint64_t dst_bound) {
  AG_RETURN_IF_ERROR(CheckIdArray(src, src_bound, "source", Kind::kNode));
  AG_RETURN_IF_ERROR(CheckIdArray(dst, dst_bound, "destination", Kind::kNode));
  if (src.rows() == dst.rows()) return absl::OkStatus();
  return Invalid("there are ", src.rows(), " sources but ", dst.rows(),
                 " destinations");
}

absl::Status CheckOperationCount(size_t count) {
  if (count <= kMaxOperations) return absl::OkStatus();
  return OverLimit("a batch has at most ", kMaxOperations, " operations");
}

absl::Status CheckNewName(const Operation& operation, const Schema& schema) {
  return std::visit(
      absl::Overload{
          [](const AddNodeType& add) { return CheckName(add.name); },
          [](const AddEdgeType& add) { return CheckName(add.relation); },
          [&](const AddAttribute& add) {
            const std::string& name = add.attribute.name;
            const bool exists =
                schema.Check(add.type).ok() && schema[add.type].Find(name);
            return exists ? absl::OkStatus() : CheckName(name);
          },
          [](const auto&) { return absl::OkStatus(); },
      },
      operation);
}

absl::Status Admit(const Operation& operation, Schema& schema) {
  return std::visit([&](const auto& typed) { return Check(typed, schema); },
                    operation);
}

absl::Status Admit(const WriteBatch& batch, Schema& schema) {
  if (batch.key.size() > kMaxKeyBytes) {
    return OverLimit("an idempotency key has at most ", kMaxKeyBytes, " bytes");
  }
  AG_RETURN_IF_ERROR(CheckOperationCount(batch.operations.size()));
  Schema after = schema;
  for (size_t i = 0; i < batch.operations.size(); ++i) {
    absl::Status status = Admit(batch.operations[i], after);
    if (!status.ok()) {
      return batch.operations.size() == 1
                 ? status
                 : At(absl::StrCat("write ", i + 1, " of the batch"), status);
    }
  }
  schema = std::move(after);
  return absl::OkStatus();
}

}  // namespace aethergraph
