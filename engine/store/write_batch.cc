#include "engine/store/write_batch.h"

#include <utility>

#include "absl/functional/overload.h"
#include "engine/base/status.h"

namespace aethergraph {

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
          [](const RenameAttribute& rename) {
            return CheckName(rename.new_name);
          },
          [&](const ReplaceAttribute& replace) {
            return CheckNewName(
                AddAttribute{replace.type, {.name = replace.rows.name}},
                schema);
          },
          [](const auto&) { return absl::OkStatus(); },
      },
      operation);
}

absl::StatusOr<uint64_t> ReplacedBytes(const ReplaceAttribute& replace) {
  const auto& [name, values] = replace.rows;
  AG_ASSIGN_OR_RETURN(const uint64_t size,
                      At(Quote(name), ByteSize(values.dtype, values.shape)));
  if (size <= kMaxReplacedBytes) return size;
  return OverLimit("a replacement takes at most ", kMaxReplacedBytes, " bytes");
}

absl::Status WrongRowCount(const ReplaceAttribute& replace,
                           const Schema& schema) {
  const uint64_t rows = replace.rows.values.rows();
  const uint64_t ids = schema.PublicIdBound(replace.type);
  if (replace.type.kind == Kind::kEdge &&
      schema.edge_types[replace.type.index].ids.partial) {
    return Invalid("some edges of ", schema.Label(replace.type),
                   " have no ids yet, so no rows can be given for them: commit "
                   "add_attribute first");
  }
  return Invalid("attribute ", Quote(replace.rows.name), " has ", rows,
                 " rows, but ", schema.Label(replace.type), " has ", ids,
                 " ids, those of deleted ", NameOf(replace.type.kind),
                 "s included",
                 rows < ids ? "; with pad=True, the others become zero" : "");
}

absl::Status Admit(const Operation& operation, Schema& schema) {
  AG_RETURN_IF_ERROR(AdmitAlone(operation, schema));
  for (const Operation& mirror : MirrorsOf(operation, schema)) {
    AG_RETURN_IF_ERROR(At("its reverse", AdmitAlone(mirror, schema)));
  }
  return absl::OkStatus();
}

absl::Status AdmitEach(
    const WriteBatch& batch,
    absl::FunctionRef<absl::Status(const Operation&)> admit) {
  if (batch.key.size() > kMaxKeyBytes) {
    return OverLimit("an idempotency key has at most ", kMaxKeyBytes, " bytes");
  }
  AG_RETURN_IF_ERROR(CheckOperationCount(batch.operations.size()));
  for (size_t i = 0; i < batch.operations.size(); ++i) {
    absl::Status status = admit(batch.operations[i]);
    if (status.ok()) continue;
    return batch.operations.size() == 1
               ? status
               : At(absl::StrCat("write ", i + 1, " of the batch"), status);
  }
  return absl::OkStatus();
}

absl::Status Admit(const WriteBatch& batch, Schema& schema) {
  Schema after = schema;
  AG_RETURN_IF_ERROR(AdmitEach(
      batch, [&](const Operation& one) { return Admit(one, after); }));
  schema = std::move(after);
  return absl::OkStatus();
}

}  // namespace aethergraph
