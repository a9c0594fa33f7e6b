#include "xdp/run_coding.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

// If this bit of the action is set, each list of ids starts with its form.
constexpr uint8_t kHasForms = 0x80;

// The forms of a list of ids. kExistingOnly may be added to the external ones.
constexpr uint8_t kOwn = 0;
constexpr uint8_t kNumbers = 1;
constexpr uint8_t kTexts = 2;
constexpr uint8_t kExistingOnly = 4;

bool HasForms(const Events& run) {
  return TakesIds(run.action) && (run.external_ids || run.external_dst);
}

// The ends of an edge are nodes, whose own ids have 32 bits.
size_t OwnIdBytes(Action action) { return IsOnEdges(action) ? 4 : 8; }

// Calls `visit(own ids, external ids)` for each list of ids that the run has.
void ForEachList(auto& run, const auto& visit) {
  if (TakesIds(run.action)) visit(run.ids, run.external_ids);
  if (IsOnEdges(run.action)) visit(run.dst, run.external_dst);
}

void PutName(Encoder& out, std::string_view name) {
  out.U8(name.size());
  out.Raw(name);
}

std::string GetName(Decoder& in, std::string_view what) {
  return std::string(AsText(in.Section(in.U8(what), 1, what).bytes()));
}

void PutOwnIds(Encoder& out, std::span<const int64_t> ids, size_t id_bytes) {
  if (id_bytes == 8) return out.Raw(AsText(std::as_bytes(ids)));
  for (const int64_t id : ids) out.U32(id);
}

void PutExternalIds(Encoder& out, const External& ids, uint64_t first,
                    uint64_t count) {
  out.U8((ids.is_text() ? kTexts : kNumbers) |
         (ids.create() ? 0 : kExistingOnly));
  for (uint64_t i = first; i < first + count; ++i) {
    if (ids.is_text()) out.U16(ids[i].size());
    out.Raw(ids[i]);
  }
}

template <class Sent>
absl::StatusOr<Array> GetIds(Decoder& in, uint64_t count) {
  const Buffer sent = in.Section(count, sizeof(Sent), "ids");
  AG_RETURN_IF_ERROR(in.status());
  AG_ASSIGN_OR_RETURN(const Buffer ids, AllocateFor<int64_t>(count));
  for (uint64_t i = 0; i < count; ++i) {
    std::memcpy(&ids.As<int64_t>()[i], sent.data() + i * sizeof(Sent),
                sizeof(Sent));
  }
  return Array{DType::kInt64, {count}, ids};
}

absl::StatusOr<External> GetExternalIds(Decoder& in, uint8_t form,
                                        uint64_t count) {
  const bool create = (form & kExistingOnly) == 0;
  if ((form & ~kExistingOnly) == kNumbers) {
    AG_ASSIGN_OR_RETURN(const Array numbers, GetIds<int64_t>(in, count));
    return External::Numbers(numbers.As<int64_t>(), create);
  }
  if ((form & ~kExistingOnly) != kTexts) {
    in.Fail(absl::StrCat("there is no form of ids ", form));
  }
  std::vector<std::string_view> texts;
  while (texts.size() < count && in.status().ok()) {
    texts.push_back(AsText(in.Section(in.U16("an id"), 1, "an id").bytes()));
  }
  AG_RETURN_IF_ERROR(in.status());
  return External::Texts(texts, create);
}

absl::Status GetList(Decoder& in, uint8_t form, uint64_t count, size_t id_bytes,
                     Array& own, External& external) {
  if (form != kOwn) {
    AG_ASSIGN_OR_RETURN(external, GetExternalIds(in, form, count));
    return absl::OkStatus();
  }
  AG_ASSIGN_OR_RETURN(own, id_bytes == 4 ? GetIds<uint32_t>(in, count)
                                         : GetIds<uint64_t>(in, count));
  return absl::OkStatus();
}

absl::Status CheckIsDense(std::string_view attribute, DType dtype) {
  if (!IsRagged(dtype)) return absl::OkStatus();
  return Invalid("attribute ", Quote(attribute), ": a datagram cannot carry ",
                 NameOf(dtype), "; write it through a connection or Kafka");
}

absl::StatusOr<NamedArray> GetRows(Decoder& in, uint64_t count) {
  NamedArray rows = {.name = GetName(in, "an attribute's name")};
  Array& values = rows.values;
  AG_ASSIGN_OR_RETURN(values.dtype, DTypeFromNumber(in.U8("an element type")));
  AG_RETURN_IF_ERROR(CheckIsDense(rows.name, values.dtype));
  values.shape = {count, in.U32("the length of a row")};
  const Buffer sent =
      in.Section(count, values.shape[1] * SizeOf(values.dtype), "rows");
  AG_RETURN_IF_ERROR(in.status());
  AG_ASSIGN_OR_RETURN(values.data, CopyOf(sent.bytes()));
  return rows;
}

absl::Status CheckIdsOf(const Events& run) {
  const bool pairs = IsOnEdges(run.action);
  if (TakesIds(run.action) && !run.external_ids) {
    AG_RETURN_IF_ERROR(CheckIdArray(run.ids, pairs ? kMaxNodes : INT64_MAX,
                                    pairs ? "source" : "id", Kind::kNode));
  }
  if (!pairs) return absl::OkStatus();
  if (!run.external_dst) {
    AG_RETURN_IF_ERROR(
        CheckIdArray(run.dst, kMaxNodes, "destination", Kind::kNode));
  }
  const uint64_t destinations = CountOf(run.dst, run.external_dst);
  if (run.size() == destinations) return absl::OkStatus();
  return Invalid("there are ", run.size(), " sources but ", destinations,
                 " destinations");
}

}  // namespace

uint8_t VersionFor(const Events& run) {
  return HasForms(run) || run.action > Action::kEnsureNodes ? 2 : 1;
}

absl::Status CheckRun(const Events& run) {
  if (run.type.size() > UINT8_MAX || run.attributes.size() > UINT8_MAX) {
    return OverLimit(
        "an event has at most 255 attributes, and 255 bytes to name its type");
  }
  if (run.count > UINT32_MAX) return OverLimit("a count is below 2^32");
  AG_RETURN_IF_ERROR(CheckIdsOf(run));
  const uint64_t ids = CountOf(run.ids, run.external_ids);
  for (const auto& [name, values] : run.attributes) {
    AG_RETURN_IF_ERROR(CheckStoredName(name));
    AG_RETURN_IF_ERROR(CheckIsDense(name, values.dtype));
    if (!TakesIds(run.action) || values.shape.empty() || values.rows() != ids) {
      return Invalid("attribute ", Quote(name), " needs ", ids,
                     " rows, one for each id");
    }
  }
  return absl::OkStatus();
}

RunSize::RunSize(const Events& run) : run_(run), fixed_(7 + run.type.size()) {
  if (TargetOf(run.action) == ActionTarget::kTime) fixed_ += sizeof(run.time);
  ForEachList(run, [&](const Array&, const External& external) {
    if (HasForms(run)) ++fixed_;
    const size_t external_bytes = external.is_text() ? 2 : 8;
    each_ += external ? external_bytes : OwnIdBytes(run.action);
  });
  for (const auto& [name, values] : run.attributes) {
    fixed_ += 6 + name.size();
    each_ += values.row_bytes();
  }
}

bool RunSize::HasTexts() const {
  return HasForms(run_) &&
         (run_.external_ids.is_text() || run_.external_dst.is_text());
}

size_t RunSize::OfEvent(uint64_t position) const {
  size_t bytes = each_;
  ForEachList(run_, [&](const Array&, const External& external) {
    if (external.is_text()) bytes += external[position].size();
  });
  return bytes;
}

size_t RunSize::OfLargestEvent() const {
  size_t largest = each_;
  for (uint64_t i = 0; HasTexts() && i < run_.size(); ++i) {
    largest = std::max(largest, OfEvent(i));
  }
  return largest;
}

uint64_t RunSize::EventsThatFit(uint64_t first, size_t bytes) const {
  if (bytes < fixed_) return 0;
  bytes -= fixed_;
  const uint64_t left = run_.size() - first;
  if (!HasTexts()) {
    return each_ == 0 ? left : std::min<uint64_t>(left, bytes / each_);
  }
  uint64_t count = 0;
  for (; count < left && OfEvent(first + count) <= bytes; ++count) {
    bytes -= OfEvent(first + count);
  }
  return count;
}

void PutRun(Encoder& out, const Events& run, uint64_t first, uint64_t count) {
  out.U8(std::to_underlying(run.action) | (HasForms(run) ? kHasForms : 0));
  PutName(out, run.type);
  out.U32(TakesIds(run.action) ? count : run.count);
  if (TargetOf(run.action) == ActionTarget::kTime) out.U64(run.time);
  ForEachList(run, [&](const Array& own, const External& external) {
    if (external) return PutExternalIds(out, external, first, count);
    if (HasForms(run)) out.U8(kOwn);
    PutOwnIds(out, own.As<int64_t>().subspan(first, count),
              OwnIdBytes(run.action));
  });
  out.U8(run.attributes.size());
  for (const auto& [name, values] : run.attributes) {
    const size_t row_bytes = values.row_bytes();
    PutName(out, name);
    out.U8(std::to_underlying(values.dtype));
    out.U32(row_bytes / SizeOf(values.dtype));
    out.Raw(AsText(
        values.data.bytes().subspan(first * row_bytes, count * row_bytes)));
  }
}

absl::StatusOr<Events> GetRun(Decoder& in, uint8_t version) {
  const uint8_t code = in.U8("an action");
  const bool has_forms = (code & kHasForms) != 0;
  const auto action = static_cast<Action>(code & ~kHasForms);
  if (std::to_underlying(action) >= kActions.size() ||
      (version == 1 && (has_forms || action > Action::kEnsureNodes))) {
    in.Fail(absl::StrCat("there is no action ", code));
    return in.status();
  }
  Events run = {action, GetName(in, "a type")};
  const uint32_t count = in.U32("a count");
  if (TargetOf(action) == ActionTarget::kCount) run.count = count;
  if (TargetOf(action) == ActionTarget::kTime) {
    run.time = static_cast<int64_t>(in.U64("a time"));
  }
  absl::Status status;
  ForEachList(run, [&](Array& own, External& external) {
    const uint8_t form = has_forms ? in.U8("the form of the ids") : kOwn;
    status.Update(GetList(in, form, count, OwnIdBytes(action), own, external));
  });
  AG_RETURN_IF_ERROR(status);
  for (int left = in.U8("the number of attributes"); left > 0; --left) {
    AG_ASSIGN_OR_RETURN(run.attributes.emplace_back(),
                        GetRows(in, CountOf(run.ids, run.external_ids)));
  }
  AG_RETURN_IF_ERROR(in.status());
  return run;
}

}  // namespace aethergraph
