#include "proto/wire_writes.h"

#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "proto/wire.h"

namespace aethergraph::wire {
namespace {

void Put(const NamedArray& rows, v1::Rows& message) {
  message.set_name(rows.name);
  message.set_dtype(static_cast<v1::DType>(rows.values.dtype));
  Fill(message.mutable_shape(), rows.values.shape);
  message.mutable_data()->assign(rows.values.As<char>().data(),
                                 rows.values.data.size());
}

void PutPairs(const auto& edges, auto& message) {
  message.set_edge_type(edges.edge_type);
  Fill(message.mutable_src(), edges.src.template As<int64_t>());
  Fill(message.mutable_dst(), edges.dst.template As<int64_t>());
}

void Put(const InsertEdges& insert, v1::Operation& out) {
  PutPairs(insert, *out.mutable_insert_edges());
  for (const NamedArray& rows : insert.attributes) {
    Put(rows, *out.mutable_insert_edges()->add_attributes());
  }
}

void Put(const DeleteEdges& erase, v1::Operation& out) {
  PutPairs(erase, *out.mutable_delete_edges());
}

void Put(const AddNodes& add, v1::Operation& out) {
  v1::AddNodes& message = *out.mutable_add_nodes();
  message.set_node_type(add.node_type);
  message.set_count(add.count);
  if (add.expected_first) message.set_expected_first(*add.expected_first);
}

void Put(const UpdateFeatures& update, v1::Operation& out) {
  v1::UpdateFeatures& message = *out.mutable_update_features();
  *message.mutable_type() = Encode(update.type);
  Fill(message.mutable_ids(), update.ids.As<int64_t>());
  Put(update.rows, *message.mutable_rows());
}

void Put(const AddNodeType& add, v1::Operation& out) {
  out.mutable_add_node_type()->set_name(add.name);
  if (add.expected_index) {
    out.mutable_add_node_type()->set_expected_index(*add.expected_index);
  }
}

void Put(const AddEdgeType& add, v1::Operation& out) {
  v1::AddEdgeType& message = *out.mutable_add_edge_type();
  message.set_src(add.src);
  message.set_relation(add.relation);
  message.set_dst(add.dst);
  if (add.expected_index) message.set_expected_index(*add.expected_index);
}

void Put(const AddAttribute& add, v1::Operation& out) {
  *out.mutable_add_attribute()->mutable_type() = Encode(add.type);
  *out.mutable_add_attribute()->mutable_attribute() = Encode(add.attribute);
}

absl::StatusOr<Array> GetIds(
    const google::protobuf::RepeatedField<int64_t>& ids) {
  AG_ASSIGN_OR_RETURN(Buffer data, CopyOf(std::as_bytes(View(ids))));
  return Array{DType::kInt64, {View(ids).size()}, std::move(data)};
}

absl::StatusOr<NamedArray> GetRows(const v1::Rows& message) {
  NamedArray rows = {
      message.name(),
      {.shape = Shape(message.shape().begin(), message.shape().end())}};
  AG_ASSIGN_OR_RETURN(rows.values.dtype, DecodeDType(message.dtype()));
  AG_ASSIGN_OR_RETURN(rows.values.data,
                      CopyOf(std::as_bytes(std::span(message.data()))));
  return rows;
}

template <class Edges>
absl::StatusOr<Edges> GetPairs(const auto& message) {
  Edges edges = {.edge_type = message.edge_type()};
  AG_ASSIGN_OR_RETURN(edges.src, GetIds(message.src()));
  AG_ASSIGN_OR_RETURN(edges.dst, GetIds(message.dst()));
  return edges;
}

absl::StatusOr<Operation> Get(const v1::InsertEdges& message) {
  AG_ASSIGN_OR_RETURN(InsertEdges insert, GetPairs<InsertEdges>(message));
  for (const v1::Rows& rows : message.attributes()) {
    AG_ASSIGN_OR_RETURN(insert.attributes.emplace_back(), GetRows(rows));
  }
  return insert;
}

absl::StatusOr<Operation> Get(const v1::UpdateFeatures& message) {
  UpdateFeatures update;
  AG_ASSIGN_OR_RETURN(update.type, Decode(message.type()));
  AG_ASSIGN_OR_RETURN(update.ids, GetIds(message.ids()));
  AG_ASSIGN_OR_RETURN(update.rows, GetRows(message.rows()));
  return update;
}

absl::StatusOr<Operation> Get(const v1::AddAttribute& message) {
  AddAttribute add;
  AG_ASSIGN_OR_RETURN(add.type, Decode(message.type()));
  AG_ASSIGN_OR_RETURN(add.attribute, Decode(message.attribute()));
  return add;
}

std::optional<uint32_t> ExpectedIndex(const auto& add) {
  if (!add.has_expected_index()) return std::nullopt;
  return add.expected_index();
}

absl::StatusOr<Operation> Get(const v1::Operation& operation) {
  if (operation.has_insert_edges()) return Get(operation.insert_edges());
  if (operation.has_delete_edges()) {
    return GetPairs<DeleteEdges>(operation.delete_edges());
  }
  if (operation.has_update_features()) return Get(operation.update_features());
  if (operation.has_add_attribute()) return Get(operation.add_attribute());
  if (operation.has_add_node_type()) {
    const v1::AddNodeType& add = operation.add_node_type();
    return AddNodeType{add.name(), ExpectedIndex(add)};
  }
  if (operation.has_add_edge_type()) {
    const v1::AddEdgeType& add = operation.add_edge_type();
    return AddEdgeType{add.src(), add.relation(), add.dst(),
                       ExpectedIndex(add)};
  }
  if (operation.has_add_nodes()) {
    const v1::AddNodes& add = operation.add_nodes();
    return AddNodes{add.node_type(), add.count(),
                    add.has_expected_first()
                        ? std::optional(add.expected_first())
                        : std::nullopt};
  }
  return Invalid(
      "an operation is empty, or of a kind that this daemon does not know");
}

}  // namespace

v1::WriteRequest Encode(const WriteBatch& batch) {
  v1::WriteRequest request;
  request.set_idempotency_key(batch.key);
  for (const Operation& operation : batch.operations) {
    std::visit(
        [&](const auto& typed) { Put(typed, *request.add_operations()); },
        operation);
  }
  return request;
}

absl::StatusOr<WriteBatch> Decode(const v1::WriteRequest& request) {
  AG_RETURN_IF_ERROR(CheckOperationCount(request.operations_size()));
  WriteBatch batch = {.key = request.idempotency_key()};
  batch.operations.reserve(request.operations_size());
  for (const v1::Operation& operation : request.operations()) {
    AG_ASSIGN_OR_RETURN(batch.operations.emplace_back(), Get(operation));
  }
  return batch;
}

v1::WriteResponse Encode(const WriteResult& result) {
  v1::WriteResponse response;
  response.set_epoch(result.epoch);
  Fill(response.mutable_first_nodes(), result.first_nodes);
  return response;
}

WriteResult Decode(const v1::WriteResponse& response) {
  return {response.epoch(),
          {response.first_nodes().begin(), response.first_nodes().end()}};
}

}  // namespace aethergraph::wire
