#include "server/ingest/group.h"

#include <new>

#include "engine/base/status.h"
#include "engine/store/operation_arrays.h"
#include "engine/store/resolve.h"
#include "server/ingest/merge.h"
#include "telemetry/traced_write.h"

namespace aethergraph {
namespace {

// An operation takes at least two bytes of a message, so a group stays within
// what a batch may have.
constexpr size_t kMaxMessageOperations = kMaxOperations / 4;
static_assert(kGroupBytes / 2 + kMaxMessageOperations < kMaxOperations);

// Admits the operations from `first` on.
absl::Status AdmitFrom(size_t first, const std::vector<Operation>& operations,
                       Schema& schema) {
  if (operations.size() > kMaxMessageOperations) {
    return OverLimit("a message has at most ", kMaxMessageOperations,
                     " operations");
  }
  for (size_t i = first; i < operations.size(); ++i) {
    AG_RETURN_IF_ERROR(CheckNewName(operations[i], schema));
    AG_RETURN_IF_ERROR(Admit(operations[i], schema));
  }
  return absl::OkStatus();
}

}  // namespace

uint64_t CountEvents(const std::vector<Operation>& operations) {
  uint64_t count = 0;
  for (const Operation& operation : operations) {
    const auto arrays = ArraysOf(operation);
    if (!arrays.empty()) count += arrays.front()->rows();
    if (std::holds_alternative<AddNodes>(operation)) ++count;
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

absl::Status Group::AdmitPart(const Operation& operation,
                              std::vector<Operation>& admitted) {
  admitted.push_back(operation);
  return AdmitFrom(admitted.size() - 1, admitted, trial_);
}

absl::Status Group::AdmitPart(const Events& events,
                              std::vector<Operation>& admitted) {
  if (TypeDependsOnDeletes(events)) {
    return absl::AbortedError("its type depends on an earlier delete");
  }
  const size_t first = admitted.size();
  AG_RETURN_IF_ERROR(Resolve(events, trial_, admitted));
  return AdmitFrom(first, admitted, trial_);
}

// A name may mean another type once the default edge type is empty. After
// deletes from that type, only the next group knows whether it is.
bool Group::TypeDependsOnDeletes(const Events& events) {
  if (!shrunk_default_ || InfoOf(events.action).kind != Kind::kEdge) {
    return false;
  }
  const auto find = [&] {
    return FindType(trial_, Kind::kEdge, NameOfType(events));
  };
  const absl::StatusOr<TypeId> if_in_use = find();
  const uint64_t count = std::exchange(trial_[*shrunk_default_].count, 0);
  const absl::StatusOr<TypeId> if_empty = find();
  trial_[*shrunk_default_].count = count;
  return if_in_use != if_empty;
}

absl::StatusOr<std::vector<Operation>> Group::Admit(const Message& message) {
  std::vector<Operation> admitted;
  trial_ = schema_;
  const auto admit = [&](const auto& parts) {
    admitted.reserve(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      absl::Status status = AdmitPart(parts[i], admitted);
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
  for (const Operation& operation : admitted) {
    std::visit(
        [this](const auto& typed) {
          if constexpr (requires { typed.kRemovesEdges; }) {
            has_deletes_ = true;
            const TypeId type = {Kind::kEdge, typed.edge_type};
            if (IsDefaultType(schema_, type)) shrunk_default_ = type;
          }
        },
        operation);
  }
  if (empty()) {
    batch_.operations = std::move(admitted);
  } else {
    batch_.operations.insert(batch_.operations.end(),
                             std::move_iterator(admitted.begin()),
                             std::move_iterator(admitted.end()));
  }
}

}  // namespace aethergraph
