#include "engine/store/admission.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "engine/base/status.h"
#include "engine/base/text.h"
#include "engine/graph/delta_writer.h"
#include "engine/memory/memory.h"
#include "engine/memory/numbers.h"

namespace aethergraph {
namespace {

// Returns the ids at the positions that pass `keep`.
absl::StatusOr<Array> Filter(const Array& ids, const auto& keep) {
  AG_ASSIGN_OR_RETURN(const Buffer kept, AllocateFor<int64_t>(ids.rows()));
  uint64_t count = 0;
  for (size_t i = 0; i < ids.rows(); ++i) {
    if (keep(i)) kept.As<int64_t>()[count++] = ids.As<int64_t>()[i];
  }
  return Array{DType::kInt64, {count}, kept.Slice(0, count * sizeof(int64_t))};
}

}  // namespace

absl::Status Admission::AllOrNothing(absl::FunctionRef<absl::Status()> admit) {
  if (depth_ == saved_.size()) saved_.emplace_back();
  saved_[depth_++] = schema_;
  const size_t first = operations_.size();
  absl::Status status = admit();
  --depth_;
  if (status.ok()) return status;
  std::swap(schema_, saved_[depth_]);
  UnnoteRows(first);
  for (; operations_.size() > first; operations_.pop_back()) {
    nodes_.Forget(operations_.back());
  }
  return status;
}

void Admission::Reserve(size_t count) {
  const size_t size = operations_.size() + count;
  if (size <= operations_.capacity()) return;
  operations_.reserve(std::max(size, 2 * operations_.size()));
}

std::vector<Operation> Admission::Take() {
  const bool in_use = noted_ > 0;
  if (in_use) NoteRows();
  for (const Operation& operation : operations_) {
    if (PendingRows::Concerns(operation)) taken_.push_back(operation);
  }
  if (in_use) noted_ = taken_.size();
  return std::exchange(operations_, {});
}

void Admission::NoteRows() {
  for (; noted_ < taken_.size() + operations_.size(); ++noted_) {
    const Operation& operation = noted_ < taken_.size()
                                     ? taken_[noted_]
                                     : operations_[noted_ - taken_.size()];
    rows_.Note(operation);
  }
}

void Admission::UnnoteRows(size_t first) {
  if (noted_ <= taken_.size() + first) return;
  rows_.Clear();
  noted_ = 0;
}

absl::Status Admission::Add(Operation operation, const RowFilter& filter) {
  if (const auto* map = std::get_if<AddIdMap>(&operation)) return AddMap(*map);
  if (auto* add = std::get_if<AddExternalNodes>(&operation)) {
    Array unused;
    return Resolve(add->node_type, add->ids, unused, IfUnknown::kCreate);
  }
  AG_RETURN_IF_ERROR(CheckNewName(operation, schema_));
  AG_RETURN_IF_ERROR(
      std::visit([this](auto& typed) { return Prepare(typed); }, operation));
  if (auto* update = std::get_if<UpdateFeatures>(&operation);
      update && filter) {
    AG_RETURN_IF_ERROR(filter(*update));
  }
  return Append(std::move(operation));
}

absl::Status Admission::AddBatch(const WriteBatch& batch) {
  Reserve(std::min<size_t>(batch.operations.size(), kMaxOperations));
  return AllOrNothing([&] {
    AG_RETURN_IF_ERROR(
        AdmitEach(batch, [&](const Operation& one) { return Add(one); }));
    // Each operation may have brought others with it.
    return CheckOperationCount(size());
  });
}

absl::Status Admission::Append(Operation&& operation) {
  AG_RETURN_IF_ERROR(Admit(operation, schema_));
  std::optional<TypeId> reshaped;
  if (const auto* drop = std::get_if<DropAttribute>(&operation)) {
    reshaped = drop->type;
  } else if (const auto* rename = std::get_if<RenameAttribute>(&operation)) {
    reshaped = rename->type;
  }
  if (reshaped && reshaped->kind == Kind::kEdge) {
    if (const auto mirror = schema_.edge_types[reshaped->index].mirror) {
      reshaped_mirrors_.insert(*mirror);
    }
  }
  AG_RETURN_IF_ERROR(
      std::visit([this](auto& typed) { return Complete(typed); }, operation));
  nodes_.Note(operations_.emplace_back(std::move(operation)), schema_);
  return absl::OkStatus();
}

absl::Status Admission::AddMap(const AddIdMap& add) {
  const TypeId type = {Kind::kNode, add.node_type};
  AG_RETURN_IF_ERROR(schema_.Check(type));
  if (schema_[type].external_ids != ExternalIds::kNone) {
    return Admit(add, schema_);  // This only compares the kinds.
  }
  if (add.kind != ExternalIds::kText &&
      schema_[type].count * sizeof(int64_t) > LargestResult()) {
    return OverLimit("an id map for the ", schema_[type].count, " nodes of ",
                     schema_.Label(type), " does not fit in memory");
  }
  return Append(add);
}

absl::Status Admission::Resolve(uint32_t node_type, External& external,
                                Array& own, IfUnknown if_unknown) {
  if (!external) return absl::OkStatus();
  if (!own.data.empty()) {
    return Invalid("give own ids or external ones, not both");
  }
  if (external.size() > kMaxRowsWritten) {
    return OverLimit("one write takes at most ", kMaxRowsWritten, " ids");
  }
  AG_ASSIGN_OR_RETURN(
      const External ids,
      std::exchange(external, {}).AsStoredIn(schema_, node_type));
  AG_ASSIGN_OR_RETURN(own, nodes_.Find(node_type, ids, schema_));
  const std::span<int64_t> nodes = own.As<int64_t>();
  const auto unknown = std::ranges::find(nodes, -1);
  if (unknown == nodes.end() || if_unknown == IfUnknown::kPassOver) {
    return absl::OkStatus();
  }
  if (ids.create()) return CreateMissing(node_type, ids, nodes);
  return NoSuchNode(schema_, node_type, ids, unknown - nodes.begin());
}

absl::Status Admission::CreateMissing(uint32_t node_type, const External& ids,
                                      std::span<int64_t> nodes) {
  if (schema_.node_types[node_type].external_ids == ExternalIds::kNone) {
    AG_RETURN_IF_ERROR(AddMap(
        {node_type, ids.is_text() ? ExternalIds::kText : ExternalIds::kInt64}));
  }
  const uint64_t first = schema_.node_types[node_type].count;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::string_view, int64_t> created(
      std::ranges::count(nodes, -1), &memory);
  std::vector<size_t> positions;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] >= 0) continue;
    const auto [entry, is_new] =
        created.try_emplace(ids[i], first + created.size());
    if (is_new) positions.push_back(i);
    nodes[i] = entry->second;
  }
  return Append(AddExternalNodes{node_type, ids.Select(positions)});
}

absl::Status Admission::CheckNotDeleted(uint32_t node_type,
                                        const Array& nodes) const {
  if (!nodes_.HasDeleted(node_type)) return absl::OkStatus();
  for (const uint64_t node : nodes.As<uint64_t>()) {
    if (!nodes_.IsDeleted(node_type, node)) continue;
    return OutOfRange("node ", node, " of ",
                      schema_.Label({Kind::kNode, node_type}),
                      " has been deleted");
  }
  return absl::OkStatus();
}

absl::Status Admission::Prepare(InsertEdges& insert) {
  if (!insert.external_src && !insert.external_dst) return absl::OkStatus();
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kEdge, insert.edge_type}));
  const EdgeTypeInfo& info = schema_.edge_types[insert.edge_type];
  AG_RETURN_IF_ERROR(
      Resolve(info.src, insert.external_src, insert.src, IfUnknown::kCreate));
  return Resolve(info.dst, insert.external_dst, insert.dst, IfUnknown::kCreate);
}

absl::Status Admission::Complete(InsertEdges& insert) {
  const EdgeTypeInfo& info = schema_.edge_types[insert.edge_type];
  const std::vector<EdgeTypeInfo>& stored = newest_.base().schema().edge_types;
  const uint64_t stored_ids =
      insert.edge_type < stored.size() ? stored[insert.edge_type].ids.bound : 0;
  AG_RETURN_IF_ERROR(CheckIdsInDelta(info.ids.bound - stored_ids));
  AG_RETURN_IF_ERROR(CheckNotDeleted(info.src, insert.src));
  return CheckNotDeleted(info.dst, insert.dst);
}

absl::Status Admission::Prepare(DeleteEdges& erase) {
  const bool src_is_external = static_cast<bool>(erase.external_src);
  const bool dst_is_external = static_cast<bool>(erase.external_dst);
  if (!src_is_external && !dst_is_external) return absl::OkStatus();
  AG_RETURN_IF_ERROR(schema_.Check({Kind::kEdge, erase.edge_type}));
  const EdgeTypeInfo& info = schema_.edge_types[erase.edge_type];
  // An end with own ids is checked now, while its positions are as given.
  if (!src_is_external || !dst_is_external) {
    AG_RETURN_IF_ERROR(CheckIdArray(
        src_is_external ? erase.dst : erase.src,
        schema_.node_types[src_is_external ? info.dst : info.src].count,
        src_is_external ? "destination" : "source", Kind::kNode));
  }
  AG_RETURN_IF_ERROR(
      Resolve(info.src, erase.external_src, erase.src, IfUnknown::kPassOver));
  AG_RETURN_IF_ERROR(
      Resolve(info.dst, erase.external_dst, erase.dst, IfUnknown::kPassOver));
  if (erase.src.rows() != erase.dst.rows()) {
    return Invalid("there are ", erase.src.rows(), " sources but ",
                   erase.dst.rows(), " destinations");
  }
  const auto is_known = [src = erase.src, dst = erase.dst](size_t i) {
    return src.As<int64_t>()[i] >= 0 && dst.As<int64_t>()[i] >= 0;
  };
  AG_ASSIGN_OR_RETURN(erase.src, Filter(erase.src, is_known));
  AG_ASSIGN_OR_RETURN(erase.dst, Filter(erase.dst, is_known));
  return absl::OkStatus();
}

absl::Status Admission::Prepare(DeleteNodes& erase) {
  if (!erase.external_ids) return absl::OkStatus();
  AG_RETURN_IF_ERROR(Resolve(erase.node_type, erase.external_ids, erase.ids,
                             IfUnknown::kPassOver));
  AG_ASSIGN_OR_RETURN(erase.ids, Filter(erase.ids, [&](size_t i) {
                        return erase.ids.As<int64_t>()[i] >= 0;
                      }));
  return absl::OkStatus();
}

absl::Status Admission::Complete(DeleteNodes& erase) {
  AG_ASSIGN_OR_RETURN(erase.ids, Filter(erase.ids, [&](size_t i) {
                        return !nodes_.IsDeleted(erase.node_type,
                                                 erase.ids.As<uint64_t>()[i]);
                      }));
  return absl::OkStatus();
}

absl::Status Admission::Complete(DeleteEdgesById& erase) {
  const TypeId type = {Kind::kEdge, erase.edge_type};
  const StaticGraph& base = newest_.base();
  if (!base.schema().Check(type).ok() ||
      !base.topology(type.index).symmetric()) {
    return absl::OkStatus();
  }
  const uint64_t bound = base.schema().PublicIdBound(type);
  for (const uint64_t id : erase.ids.As<uint64_t>()) {
    if (id >= bound) continue;
    return Invalid("edge ", id, " of ", schema_.Label(type),
                   " was stored with symmetric=True, so its id also names its "
                   "reverse: delete it by its ends");
  }
  return absl::OkStatus();
}

absl::Status Admission::Prepare(UpdateFeatures& update) {
  if (update.external_ids && update.type.kind == Kind::kEdge) {
    return Invalid("edges have no external ids");
  }
  return Resolve(update.type.index, update.external_ids, update.ids,
                 IfUnknown::kCreate);
}

absl::Status Admission::Complete(UpdateFeatures& update) {
  if (update.type.kind == Kind::kNode) {
    AG_RETURN_IF_ERROR(CheckNotDeleted(update.type.index, update.ids));
  }
  if (!update.add) return absl::OkStatus();
  AG_RETURN_IF_ERROR(ReplaceWithSums(update));
  // The sums must be valid rows themselves, as weights are only if not
  // negative.
  return Admit(UpdateFeatures{update.type, update.ids, update.rows}, schema_);
}

absl::Status Admission::ReplaceWithSums(UpdateFeatures& update) {
  NoteRows();
  const TypeId type = update.type;
  const Array addends = update.rows.values;
  const size_t row_bytes = addends.row_bytes();
  AG_ASSIGN_OR_RETURN(const Buffer sums, Allocate(addends.data.size()));
  const uint64_t stored_ids = newest_.schema().Check(type).ok()
                                  ? newest_.schema().PublicIdBound(type)
                                  : 0;
  const std::span<const uint64_t> ids = update.ids.As<uint64_t>();
  for (const uint64_t id : ids) {
    if (type.kind == Kind::kEdge &&
        (id >= stored_ids || reshaped_mirrors_.contains(type.index))) {
      return absl::AbortedError(absl::StrCat(
          "edge ", id,
          " cannot be added to until its insert, and any change of its type's "
          "attributes, has been committed"));
    }
  }
  AG_RETURN_IF_ERROR(rows_.Read(type, update.rows.name, ids, sums.bytes()));
  // The last position of each id.
  std::unordered_map<uint64_t, size_t> latest;
  latest.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::span<std::byte> sum =
        sums.bytes().subspan(i * row_bytes, row_bytes);
    if (const auto [entry, is_first] = latest.try_emplace(ids[i], i);
        !is_first) {
      std::copy_n(sums.data() + std::exchange(entry->second, i) * row_bytes,
                  row_bytes, sum.begin());
    }
    const absl::Status status =
        AddNumbers(addends.dtype,
                   addends.data.bytes().subspan(i * row_bytes, row_bytes), sum);
    if (status.ok()) continue;
    return At(absl::StrCat("attribute ", Quote(update.rows.name), " of ",
                           schema_.Label(type), ", at position ", i),
              status);
  }
  update.rows.values.data = sums;
  return absl::OkStatus();
}

absl::Status Admission::Complete(ReplaceAttribute& replace) {
  const bool whole =
      replace.rows.values.rows() == schema_.PublicIdBound(replace.type);
  return whole || replace.pad ? absl::OkStatus()
                              : WrongRowCount(replace, schema_);
}

}  // namespace aethergraph
