#include "server/ingest/group.h"

#include <concepts>
#include <new>
#include <string_view>
#include <type_traits>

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

absl::Status CheckMessageSize(size_t operations) {
  if (operations <= kMaxMessageOperations) return absl::OkStatus();
  return OverLimit("a message has at most ", kMaxMessageOperations,
                   " operations");
}

// Returns the first source, the first destination, the second source, and so
// on. The two lists must have the same form.
External Interleave(const External& src, const External& dst) {
  std::vector<int64_t> numbers;
  std::vector<std::string_view> texts;
  for (size_t i = 0; i < src.size(); ++i) {
    if (src.is_text()) {
      texts.insert(texts.end(), {src[i], dst[i]});
    } else {
      numbers.insert(numbers.end(), {src.numbers()[i], dst.numbers()[i]});
    }
  }
  return src.is_text() ? External::Texts(texts) : External::Numbers(numbers);
}

}  // namespace

uint64_t CountEvents(std::span<const Operation> operations) {
  uint64_t count = 0;
  for (const Operation& operation : operations) {
    const auto arrays = ArraysOf(operation);
    if (!arrays.empty()) count += arrays.front()->rows();
    if (std::holds_alternative<AddNodes>(operation) ||
        std::holds_alternative<DeleteEdgesBefore>(operation)) {
      ++count;
    }
  }
  return count;
}

absl::Status Group::Commit(Store& store, absl::FunctionRef<void(Group&)> fill) {
  size_t operations = 0;
  const auto make = [&](Admission& admission) -> std::optional<WriteBatch> {
    Group group(admission);
    fill(group);
    if (group.empty() && group.cursors_.empty()) return std::nullopt;
    absl::StatusOr<std::vector<Operation>> merged =
        Merge(admission.Take(), admission.schema());
    // Later batches would count on these operations, so all must fail together.
    if (!merged.ok()) throw std::bad_alloc();
    operations = merged->size();
    return WriteBatch{*std::move(merged), "", std::move(group.cursors_)};
  };
  return Traced([&] { return store.WriteInTurn(make); }, operations).status();
}

absl::Status Group::AddPart(const Operation& operation,
                            const Admission::RowFilter& filter) {
  return admission_.Add(operation, filter);
}

absl::Status Group::AddPart(const Events& events,
                            const Admission::RowFilter& filter) {
  if (TypeDependsOnDeletes(events)) {
    return absl::AbortedError("its type depends on an earlier delete");
  }
  resolved_.clear();
  AG_RETURN_IF_ERROR(Resolve(events, admission_.schema(), resolved_));
  for (Operation& operation : resolved_) {
    AG_RETURN_IF_ERROR(admission_.Add(std::move(operation), filter));
  }
  return absl::OkStatus();
}

// A name may mean another type once the default edge type is empty. After
// deletes from that type, only the next group knows whether it is.
bool Group::TypeDependsOnDeletes(const Events& events) const {
  const Schema& in_use = admission_.schema();
  if (!shrunk_default_ || InfoOf(events.action).kind != Kind::kEdge ||
      (in_use.node_types.size() == 1 && in_use.edge_types.size() == 1)) {
    return false;
  }
  Schema emptied = in_use;
  emptied[*shrunk_default_].count = 0;
  return FindType(in_use, Kind::kEdge, NameOfType(events)) !=
         FindType(emptied, Kind::kEdge, NameOfType(events));
}

void Group::NoteUnknownChanges(const Operation& operation) {
  const Schema& schema = admission_.schema();
  const auto note = [&](uint32_t edge_type) {
    const TypeId type = {Kind::kEdge, edge_type};
    if (IsDefaultType(schema, type)) shrunk_default_ = type;
  };
  std::visit(
      [&](const auto& typed) {
        using Typed = std::remove_cvref_t<decltype(typed)>;
        if constexpr (std::same_as<Typed, SetReverse>) {
          changes_unknown_ = true;
        } else if constexpr (std::same_as<Typed, AddAttribute> ||
                             std::same_as<Typed, ReplaceAttribute>) {
          changes_unknown_ |= typed.type.kind == Kind::kEdge;
        } else if constexpr (requires { typed.kRemovesEdges; }) {
          changes_unknown_ = true;
          if constexpr (requires { typed.edge_type; }) {
            note(typed.edge_type);
            note(schema.edge_types[typed.edge_type].mirror.value_or(
                typed.edge_type));
          } else {
            for (uint32_t i = 0; i < schema.edge_types.size(); ++i) note(i);
          }
        }
      },
      operation);
}

absl::StatusOr<std::span<const Operation>> Group::Add(
    const Message& message, const Admission::RowFilter& filter) {
  const size_t first = admission_.size();
  const auto add_parts = [&](const auto& parts) {
    AG_RETURN_IF_ERROR(CheckMessageSize(parts.size()));
    admission_.Reserve(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      absl::Status status = AddPart(parts[i], filter);
      if (status.ok()) continue;
      return parts.size() == 1 ? status
                               : At(absl::StrCat("part ", i + 1), status);
    }
    return CheckMessageSize(admission_.size() - first);
  };
  AG_RETURN_IF_ERROR(
      admission_.AllOrNothing([&] { return std::visit(add_parts, message); }));
  const std::span<const Operation> added = admission_.From(first);
  for (const Operation& operation : added) NoteUnknownChanges(operation);
  return added;
}

absl::StatusOr<std::span<const Operation>> Group::AddJoined(
    const Events& inserts) {
  const Schema& schema = admission_.schema();
  AG_ASSIGN_OR_RETURN(const TypeId type,
                      FindType(schema, Kind::kEdge, NameOfType(inserts)));
  const EdgeTypeInfo& info = schema.edge_types[type.index];
  if (info.mirror == type.index) {
    return absl::AbortedError("joining would change the edges' ids");
  }
  std::vector<Events> parts;
  const External& src = inserts.external_ids;
  const External& dst = inserts.external_dst;
  // One insert would number all its new sources before its new destinations.
  if (src && src.create() && info.src == info.dst) {
    if (src.is_text() != dst.is_text()) {
      return absl::AbortedError("the ends are named in different forms");
    }
    parts.push_back({.action = Action::kEnsureIds,
                     .type = schema.node_types[info.src].name,
                     .external_ids = Interleave(src, dst)});
  }
  parts.push_back(inserts);
  return Add(std::move(parts));
}

}  // namespace aethergraph
