#include "engine/store/batch_coding.h"

#include <utility>
#include <variant>

#include "engine/base/status.h"

namespace aethergraph {
namespace {

// Cursors follow the operations, as kinds of their own.
constexpr uint32_t kSetCursor = 64;
constexpr uint32_t kRemoveCursor = 65;

void Put(Encoder& out, TypeId type) {
  out.U32(std::to_underlying(type.kind));
  out.U32(type.index);
}

void Put(Encoder& out, const NamedArray& array) {
  out.Text(array.name);
  out.Data(array.values);
}

void Put(Encoder& out, const DeleteEdges& erase) {
  out.U32(erase.edge_type);
  out.Data(erase.src);
  out.Data(erase.dst);
}

void Put(Encoder& out, const InsertEdges& insert) {
  Put(out, DeleteEdges{insert.edge_type, insert.src, insert.dst});
  out.U32(insert.attributes.size());
  for (const NamedArray& attribute : insert.attributes) Put(out, attribute);
}

void Put(Encoder& out, const AddNodes& add) {
  out.U32(add.node_type);
  out.U64(add.count);
}

void Put(Encoder& out, const UpdateFeatures& update) {
  Put(out, update.type);
  out.Data(update.ids);
  Put(out, update.rows);
}

void Put(Encoder& out, const AddNodeType& add) { out.Text(add.name); }

void Put(Encoder& out, const AddEdgeType& add) {
  out.U32(add.src);
  out.Text(add.relation);
  out.U32(add.dst);
}

void Put(Encoder& out, const AddAttribute& add) {
  Put(out, add.type);
  out.Text(add.attribute.name);
  out.U32(std::to_underlying(add.attribute.dtype));
  out.Dimensions(add.attribute.row_shape);
}

// Braced lists are evaluated in order.
TypeId GetType(Decoder& in) {
  return {static_cast<Kind>(in.AtMost(1, "a kind")), in.U32("a type")};
}

NamedArray GetNamed(Decoder& in) {
  return {in.Text("a name"), in.Data("rows")};
}

InsertEdges GetInsert(Decoder& in) {
  InsertEdges insert = {in.U32("a type"), in.Data("sources"),
                        in.Data("destinations")};
  for (uint32_t left = in.U32("the number of attributes");
       left > 0 && in.status().ok(); --left) {
    insert.attributes.push_back(GetNamed(in));
  }
  return insert;
}

Operation GetOperation(Decoder& in, uint32_t kind) {
  if (kind >= std::variant_size_v<Operation>) {
    in.Fail(absl::StrCat("there is no operation of kind ", kind));
  }
  switch (kind) {
    case 0:
      return GetInsert(in);
    case 1:
      return DeleteEdges{in.U32("a type"), in.Data("sources"),
                         in.Data("destinations")};
    case 2:
      return AddNodes{in.U32("a type"), in.U64("a count")};
    case 3:
      return UpdateFeatures{GetType(in), in.Data("ids"), GetNamed(in)};
    case 4:
      return AddNodeType{in.Text("a name")};
    case 5:
      return AddEdgeType{in.U32("a type"), in.Text("a name"), in.U32("a type")};
    default:
      return AddAttribute{GetType(in),
                          {in.Text("a name"), in.ElementType(),
                           in.Dimensions("a row's shape")}};
  }
}

}  // namespace

void EncodeBatch(const WriteBatch& batch, Encoder& out) {
  out.Text(batch.key);
  out.U32(batch.operations.size() + batch.cursors.size());
  for (const Operation& operation : batch.operations) {
    out.U32(operation.index());
    std::visit([&](const auto& typed) { Put(out, typed); }, operation);
  }
  for (const auto& [name, position] : batch.cursors) {
    out.U32(position ? kSetCursor : kRemoveCursor);
    out.Text(name);
    if (position) out.U64(*position);
  }
}

absl::StatusOr<WriteBatch> DecodeBatch(Decoder& in) {
  WriteBatch batch = {.key = in.Text("a key")};
  for (uint32_t left = in.U32("the number of operations");
       left > 0 && in.status().ok(); --left) {
    const uint32_t kind = in.U32("the kind of operation");
    if (kind == kSetCursor) {
      batch.cursors.push_back({in.Text("a name"), in.U64("a position")});
    } else if (kind == kRemoveCursor) {
      batch.cursors.push_back({in.Text("a name"), std::nullopt});
    } else {
      batch.operations.push_back(GetOperation(in, kind));
    }
  }
  AG_RETURN_IF_ERROR(in.status());
  return batch;
}

}  // namespace aethergraph
