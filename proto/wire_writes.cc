#include "proto/wire_writes.h"

#include <variant>
#include <vector>

#include "engine/base/fields.h"
#include "engine/base/status.h"
#include "proto/versions.h"
#include "proto/wire.h"
#include "proto/wire_fields.h"

namespace aethergraph::wire {
namespace {

// Decodes the operation in place, because moving one costs as much as decoding
// it.
absl::Status Append(const v1::Operation& message,
                    std::vector<Operation>& operations) {
  const auto* const field = ChosenField(message);
  if (field == nullptr ||
      !EmplaceNamed(field->name(), operations.emplace_back())) {
    return Invalid("an operation is empty");
  }
  const Message& chosen =
      v1::Operation::GetReflection()->GetMessage(message, field);
  return std::visit([&](auto& typed) { return GetFields(chosen, typed); },
                    operations.back());
}

}  // namespace

v1::WriteRequest Encode(const WriteBatch& batch) {
  v1::WriteRequest request;
  request.set_idempotency_key(batch.key);
  for (const Operation& operation : batch.operations) {
    std::visit(
        [&](const auto& typed) {
          FieldWriter(*request.add_operations(), typed.kName).Put(typed);
        },
        operation);
  }
  return request;
}

absl::StatusOr<WriteBatch> Decode(const v1::WriteRequest& request) {
  AG_RETURN_IF_ERROR(CheckOperationCount(request.operations_size()));
  AG_RETURN_IF_ERROR(CheckFieldsAreKnown(request));
  WriteBatch batch = {.key = request.idempotency_key()};
  batch.operations.reserve(request.operations_size());
  for (const v1::Operation& operation : request.operations()) {
    AG_RETURN_IF_ERROR(Append(operation, batch.operations));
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
