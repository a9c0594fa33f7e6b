#include "client/transaction.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"
#include "engine/memory/memory.h"
#include "engine/memory/ragged.h"
#include "engine/store/operation_arrays.h"
#include "engine/store/resolve.h"

namespace aethergraph {
namespace {

bool NeedsSchema(const Operation& operation) {
  if (const auto* insert = std::get_if<InsertEdges>(&operation)) {
    return !insert->attributes.empty();
  }
  return !std::holds_alternative<DeleteEdges>(operation) &&
         !std::holds_alternative<AddNodes>(operation);
}

// Every live graph starts with the default types, so a program that declares
// all of its types may add those too.
bool AddsADefaultTypeAgain(const Operation& operation, const Schema& schema) {
  std::optional<Kind> kind;
  if (const auto* add = std::get_if<AddNodeType>(&operation)) {
    if (add->name == kDefaultNodeType) kind = Kind::kNode;
  } else if (const auto* add = std::get_if<AddEdgeType>(&operation)) {
    const TypeId ends = {Kind::kNode, add->src};
    if (add->relation == kDefaultRelation && add->src == add->dst &&
        schema.Check(ends).ok() && IsDefaultType(schema, ends)) {
      kind = Kind::kEdge;
    }
  }
  return kind && std::ranges::any_of(schema.types(), [&](TypeId type) {
           return type.kind == kind && IsDefaultType(schema, type);
         });
}

// Later writes name a new type by its position, so the commit must fail if
// another writer takes that position first.
void ExpectNextPosition(Operation& operation, const Schema& schema) {
  if (auto* add = std::get_if<AddNodeType>(&operation)) {
    add->expected_index = schema.node_types.size();
  } else if (auto* add = std::get_if<AddEdgeType>(&operation)) {
    add->expected_index = schema.edge_types.size();
  }
}

// Returns the node types to which the operation may add nodes by external id.
absl::InlinedVector<uint32_t, 2> TypesThatMayGrow(const Operation& operation,
                                                  const Schema& schema) {
  absl::InlinedVector<uint32_t, 2> types;
  const auto note = [&](const External& ids, uint32_t type) {
    if (ids && ids.create()) types.push_back(type);
  };
  if (const auto* insert = std::get_if<InsertEdges>(&operation)) {
    if (!schema.Check({Kind::kEdge, insert->edge_type}).ok()) return types;
    note(insert->external_src, schema.edge_types[insert->edge_type].src);
    note(insert->external_dst, schema.edge_types[insert->edge_type].dst);
  } else if (const auto* update = std::get_if<UpdateFeatures>(&operation)) {
    note(update->external_ids, update->type.index);
  } else if (const auto* add = std::get_if<AddExternalNodes>(&operation)) {
    note(add->ids, add->node_type);
  }
  return types;
}

// Copies those of the operation's arrays that still lie in the caller's memory.
absl::Status CopyBorrowed(Operation& operation, const Operation& given) {
  // A whole attribute may come from a file that is larger than memory.
  std::optional<MemoryBudget> budget;
  if (std::error_code error;
      std::holds_alternative<ReplaceAttribute>(operation)) {
    budget.emplace(MemoryLimit() / 2,
                   std::filesystem::temp_directory_path(error));
  }
  const auto borrowed = ArraysOf(given);
  for (Array* const array : ArraysOf(operation)) {
    const auto is_same = [&](const Array* other) {
      return other->data.data() == array->data.data();
    };
    if (std::ranges::none_of(borrowed, is_same)) continue;
    AG_ASSIGN_OR_RETURN(array->data, CopyOf(array->data.bytes()));
  }
  return absl::OkStatus();
}

}  // namespace

bool Transaction::has_schema() const {
  const MutexLock lock(mutex_);
  return has_schema_;
}

void Transaction::Track(const Operation& operation) {
  may_create_.insert_range(TypesThatMayGrow(operation, schema_));
  if (const auto* insert = std::get_if<InsertEdges>(&operation)) {
    const TypeId type = {Kind::kEdge, insert->edge_type};
    if (!schema_.Check(type).ok()) return;
    schema_[type].count += CountOf(insert->src, insert->external_src);
  } else if (const auto* replace = std::get_if<ReplaceAttribute>(&operation)) {
    if (replace->rows.values.shape.empty()) return;  // The writer refuses it.
    // External ids may add nodes, so only the writer can check the row count.
    const auto& [name, values] = replace->rows;
    Array no_rows = {values.dtype, WithRows(0, values.row_shape()), {}};
    if (IsRagged(values.dtype)) {
      no_rows = AllocateRagged(values.dtype, 0, 0).value_or(no_rows);
    }
    doubt_.Update(
        Admit(ReplaceAttribute{replace->type, {name, no_rows}}, schema_));
  } else if (ArraysOf(operation).empty() &&
             !std::holds_alternative<AddExternalNodes>(operation)) {
    // Only the writer may refuse an operation: our schema can be out of date,
    // and a retry is answered without being looked at.
    doubt_.Update(Admit(operation, schema_));
  }
}

absl::Status Transaction::Explain(const absl::Status& error) const {
  if (error.ok() || doubt_.ok()) return error;
  return {error.code(),
          absl::StrCat(error.message(),
                       "; an earlier write of this transaction is wrong too: ",
                       doubt_.message())};
}

absl::Status Transaction::FetchSchema(Cancelled cancelled) {
  if (has_schema()) return absl::OkStatus();
  AG_ASSIGN_OR_RETURN(Description graph, graph_->Describe(cancelled));
  const MutexLock lock(mutex_);
  if (std::exchange(has_schema_, true)) return absl::OkStatus();
  schema_ = std::move(graph.schema);
  for (const Operation& operation : operations_) Track(operation);
  return absl::OkStatus();
}

absl::StatusOr<TypeId> Transaction::Find(
    absl::FunctionRef<absl::StatusOr<TypeId>(const Schema&)> find,
    Cancelled cancelled) {
  AG_RETURN_IF_ERROR(FetchSchema(cancelled));
  const MutexLock lock(mutex_);
  const absl::StatusOr<TypeId> type = find(schema_);
  return type.ok() ? type : Explain(type.status());
}

void Transaction::Append(Operation operation) {
  operations_.push_back(std::move(operation));
  if (has_schema_) Track(operations_.back());
}

absl::Status Transaction::Add(const Operation& operation, Cancelled cancelled) {
  if (NeedsSchema(operation)) AG_RETURN_IF_ERROR(FetchSchema(cancelled));
  const MutexLock lock(mutex_);
  std::vector<Operation> resolved;
  if (!has_schema_) {
    resolved.push_back(operation);
  } else if (!AddsADefaultTypeAgain(operation, schema_)) {
    AG_RETURN_IF_ERROR(Explain(Resolve(operation, schema_, resolved)));
    ExpectNextPosition(resolved.back(), schema_);
  }
  AG_RETURN_IF_ERROR(CheckOperationCount(operations_.size() + resolved.size()));
  for (Operation& part : resolved) {
    AG_RETURN_IF_ERROR(CopyBorrowed(part, operation));
  }
  for (Operation& part : resolved) Append(std::move(part));
  return absl::OkStatus();
}

absl::Status Transaction::FetchEarlierIds(Cancelled cancelled) {
  MutexLock lock(mutex_);
  if (key_.empty() || earlier_ids_) return absl::OkStatus();
  lock.unlock();
  // The store answers a known key before it looks at the batch, and this batch
  // can never be applied.
  const WriteBatch probe = {{AddNodes{.expected_first = uint64_t{1} << 63}},
                            key_};
  const absl::StatusOr<WriteResult> earlier = graph_->Write(probe, cancelled);
  if (!absl::IsAborted(earlier.status()) &&
      !absl::IsFailedPrecondition(earlier.status())) {
    AG_RETURN_IF_ERROR(earlier.status());
  }
  lock.lock();
  earlier_ids_ = earlier.value_or(WriteResult()).first_nodes;
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Transaction::ReserveNodes(uint32_t node_type,
                                                   uint64_t count,
                                                   Cancelled cancelled) {
  AG_RETURN_IF_ERROR(FetchSchema(cancelled));
  AG_RETURN_IF_ERROR(FetchEarlierIds(cancelled));
  const MutexLock lock(mutex_);
  AG_RETURN_IF_ERROR(CheckOperationCount(operations_.size() + 1));
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kNode, node_type}));
  if (may_create_.contains(node_type)) {
    return Invalid(
        "the first new id cannot be known after a write that may create nodes "
        "of ",
        schema_.Label({Kind::kNode, node_type}),
        " by their external ids: add the nodes before it");
  }
  uint64_t first = schema_.node_types[node_type].count;
  Append(AddNodes{node_type, count, first});
  if (earlier_ids_ && reserved_.size() < earlier_ids_->size()) {
    first = (*earlier_ids_)[reserved_.size()];
  }
  return reserved_.emplace_back(first);
}

absl::StatusOr<WriteResult> Transaction::Commit(Cancelled cancelled) {
  MutexLock lock(mutex_);
  const WriteBatch batch = {std::exchange(operations_, {}), key_};
  const std::vector<uint64_t> reserved = reserved_;
  lock.unlock();
  AG_ASSIGN_OR_RETURN(WriteResult result, graph_->Write(batch, cancelled));
  // Nodes from Add were promised no ids, and then there is nothing to compare.
  const size_t additions =
      std::ranges::count_if(batch.operations, [](const Operation& operation) {
        return std::holds_alternative<AddNodes>(operation);
      });
  if (additions != reserved.size() || result.first_nodes == reserved) {
    return result;
  }
  return absl::AbortedError(
      absl::StrCat("an earlier transaction with the key ", Quote(key_),
                   " applied instead; its new nodes start at [",
                   absl::StrJoin(result.first_nodes, ", "), "], not at [",
                   absl::StrJoin(reserved, ", "), "]"));
}

}  // namespace aethergraph
