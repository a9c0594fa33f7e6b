#include "server/ingest/group.h"

#include <new>

#include "absl/functional/overload.h"
#include "engine/base/status.h"
#include "server/ingest/merge.h"
#include "server/ingest/resolve.h"
#include "telemetry/traced_write.h"

namespace aethergraph {
namespace {

// An operation takes at least two bytes of a message, so a group stays within
// what a batch may have.
constexpr size_t kMaxMessageOperations = kMaxOperations / 4;
static_assert(kGroupBytes / 2 + kMaxMessageOperations < kMaxOperations);

absl::Status AdmitPart(const Operation& operation, Schema& schema,
                       std::vector<Operation>& admitted) {
  if (admitted.size() == kMaxMessageOperations) {
    return OverLimit("a message has at most ", kMaxMessageOperations,
                     " operations");
  }
  admitted.push_back(operation);
  return Admit(operation, schema);
}

absl::Status AdmitPart(const Events& events, Schema& schema,
                       std::vector<Operation>& admitted) {
  AG_ASSIGN_OR_RETURN(const std::vector<Operation> operations,
                      Resolve(events, schema));
  for (const Operation& operation : operations) {
    AG_RETURN_IF_ERROR(AdmitPart(operation, schema, admitted));
  }
  return absl::OkStatus();
}

}  // namespace

uint64_t CountEvents(const std::vector<Operation>& operations) {
  uint64_t count = 0;
  for (const Operation& operation : operations) {
    count += std::visit(
        absl::Overload{
            [](const InsertEdges& insert) { return insert.src.rows(); },
            [](const DeleteEdges& erase) { return erase.src.rows(); },
            [](const UpdateFeatures& update) { return update.ids.rows(); },
            [](const AddNodes&) { return uint64_t{1}; },
            [](const auto&) { return uint64_t{0}; },
        },
        operation);
  }
  return count;
}

absl::Status Group::Commit(Store& store,
                           absl::FunctionRef<void(Group&)> fill) try {
  while (true) {
    const uint64_t epoch = store.Pin()->epoch();
    Group group(store.Pin()->schema());
    fill(group);
    WriteBatch& batch = group.batch_;
    if (group.empty() && batch.cursors.empty()) return absl::OkStatus();
    AG_ASSIGN_OR_RETURN(batch.operations, Merge(std::move(batch.operations)));
    absl::Status status = TracedWrite(store, batch).status();
    if (status.ok() || store.Pin()->epoch() == epoch) return status;
  }
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

absl::StatusOr<std::vector<Operation>> Group::Admit(const Message& message) {
  std::vector<Operation> admitted;
  trial_ = schema_;
  const auto admit = [&](const auto& parts) {
    for (size_t i = 0; i < parts.size(); ++i) {
      absl::Status status = AdmitPart(parts[i], trial_, admitted);
      if (status.ok()) continue;
      return parts.size() == 1 ? status
                               : At(absl::StrCat("part ", i + 1), status);
    }
    return absl::OkStatus();
  };
  AG_RETURN_IF_ERROR(std::visit(admit, message));
  std::swap(schema_, trial_);
  return admitted;
}

void Group::Add(std::vector<Operation> admitted) {
  for (Operation& operation : admitted) {
    has_deletes_ |= std::holds_alternative<DeleteEdges>(operation);
    batch_.operations.push_back(std::move(operation));
  }
}

}  // namespace aethergraph
