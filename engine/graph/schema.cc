#include "engine/graph/schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

absl::Status BadName(std::string_view name) {
  return Invalid("the name ", Quote(name), " must have 1 to ", kMaxNameBytes,
                 " bytes of UTF-8 and no control characters");
}

absl::Status CheckNewType(std::string_view name, Kind kind, size_t types,
                          bool exists) {
  AG_RETURN_IF_ERROR(CheckStoredName(name));
  if (exists) {
    return Invalid(NameOf(kind), " type ", Quote(name), " exists already");
  }
  if (types < kMaxTypes) return absl::OkStatus();
  return OverLimit("a graph has at most ", kMaxTypes, " ", NameOf(kind),
                   " types");
}

}  // namespace

uint64_t AttributeInfo::row_bytes() const { return RowBytes(dtype, row_shape); }

std::string AttributeInfo::RowLabel() const {
  if (IsRagged(dtype)) return std::string(NameOf(dtype));
  return absl::StrCat(NameOf(dtype), " of shape (",
                      absl::StrJoin(row_shape, ", "), ")");
}

std::optional<size_t> TypeInfo::Find(std::string_view attribute) const {
  const auto found =
      std::ranges::find(attributes, attribute, &AttributeInfo::name);
  if (found == attributes.end()) return std::nullopt;
  return found - attributes.begin();
}

absl::StatusOr<size_t> TypeInfo::Require(std::string_view attribute) const {
  if (const std::optional<size_t> index = Find(attribute)) return *index;
  const std::string known = absl::StrJoin(
      attributes, ", ", [](std::string* out, const AttributeInfo& info) {
        out->append(Quote(info.name));
      });
  return Invalid("there is no attribute ", Quote(attribute), "; type ",
                 Quote(name), " has ", known.empty() ? "none" : known);
}

bool EdgeTypeInfo::timed() const {
  const std::optional<size_t> index = Find(kTimeAttribute);
  return index && attributes[*index].dtype == DType::kInt64 &&
         attributes[*index].row_shape.empty();
}

std::vector<TypeId> Schema::types() const {
  std::vector<TypeId> all;
  all.reserve(node_types.size() + edge_types.size());
  for (uint32_t i = 0; i < node_types.size(); ++i) {
    all.push_back({Kind::kNode, i});
  }
  for (uint32_t i = 0; i < edge_types.size(); ++i) {
    all.push_back({Kind::kEdge, i});
  }
  return all;
}

absl::Status Schema::Check(TypeId type) const {
  const size_t count =
      type.kind == Kind::kNode ? node_types.size() : edge_types.size();
  if (type.index < count) return absl::OkStatus();
  return Invalid("there is no ", NameOf(type.kind), " type ", type.index,
                 ": the graph has ", count);
}

const TypeInfo& Schema::operator[](TypeId type) const {
  return type.kind == Kind::kNode ? node_types[type.index]
                                  : edge_types[type.index];
}

TypeInfo& Schema::operator[](TypeId type) {
  return const_cast<TypeInfo&>(std::as_const(*this)[type]);
}

std::string Schema::Label(TypeId type) const {
  const std::string name = Quote((*this)[type].name);
  if (type.kind == Kind::kNode) return "node type " + name;
  const EdgeTypeInfo& info = edge_types[type.index];
  return absl::StrCat("edge type (", Quote(node_types[info.src].name), ", ",
                      name, ", ", Quote(node_types[info.dst].name), ")");
}

bool Schema::IsSharded(TypeId type, const AttributeInfo& attribute) const {
  return type.kind == Kind::kNode && !attribute.row_shape.empty() &&
         node_types[type.index].name != kNotesType;
}

std::optional<uint32_t> Schema::ReverseOf(uint32_t edge_type) const {
  const EdgeTypeInfo& info = edge_types[edge_type];
  if (info.mirror) return info.mirror;
  const auto mirrored =
      std::ranges::find(edge_types, edge_type, &EdgeTypeInfo::mirror);
  if (mirrored != edge_types.end()) return mirrored - edge_types.begin();
  std::optional<uint32_t> opposite;
  size_t opposites = 0;
  for (uint32_t type = 0; type < edge_types.size(); ++type) {
    const EdgeTypeInfo& other = edge_types[type];
    if (other.src != info.dst || other.dst != info.src) continue;
    if (other.name == "rev_" + info.name || info.name == "rev_" + other.name) {
      return type;
    }
    opposite = type;
    ++opposites;
  }
  if (info.src == info.dst) return edge_type;
  return opposites == 1 ? opposite : std::nullopt;
}

absl::Status Schema::AddNodeType(std::string name, uint64_t count) {
  AG_RETURN_IF_ERROR(
      CheckNewType(name, Kind::kNode, node_types.size(),
                   std::ranges::contains(node_types, name, &TypeInfo::name)));
  AG_RETURN_IF_ERROR(CheckNodeCount(count));
  node_types.push_back({.name = std::move(name), .count = count});
  return absl::OkStatus();
}

absl::Status Schema::AddEdgeType(uint32_t src, std::string relation,
                                 uint32_t dst) {
  const bool exists =
      std::ranges::any_of(edge_types, [&](const EdgeTypeInfo& other) {
        return other.src == src && other.name == relation && other.dst == dst;
      });
  AG_RETURN_IF_ERROR(
      CheckNewType(relation, Kind::kEdge, edge_types.size(), exists));
  AG_RETURN_IF_ERROR(Check({Kind::kNode, std::max(src, dst)}));
  edge_types.push_back({{.name = std::move(relation)}, src, dst, {}});
  return absl::OkStatus();
}

absl::Status Schema::AddAttribute(TypeId type, AttributeInfo attribute) {
  AG_RETURN_IF_ERROR(Check(type));
  AG_RETURN_IF_ERROR(CheckStoredName(attribute.name));
  if (IsRagged(attribute.dtype) && attribute.row_shape != Shape{0}) {
    return Invalid("the rows of ", Quote(attribute.name), " are ",
                   NameOf(attribute.dtype),
                   " and vary in length, so their shape must be (0)");
  }
  AG_RETURN_IF_ERROR(
      At(Quote(attribute.name),
         ByteSize(attribute.dtype, WithRows(1, attribute.row_shape)).status()));
  TypeInfo& info = (*this)[type];
  if (info.Find(attribute.name)) {
    return Invalid("attribute ", Quote(attribute.name), " exists already");
  }
  if (info.attributes.size() == kMaxAttributes) {
    return OverLimit("a type has at most ", kMaxAttributes, " attributes");
  }
  if (type.kind == Kind::kEdge && edge_types[type.index].ids.partial) {
    return Invalid(
        "cannot add ", Quote(attribute.name),
        " to edges that were inserted without attributes, and so "
        "have no ids; add_attribute on a live graph gives them some");
  }
  info.attributes.push_back(std::move(attribute));
  return absl::OkStatus();
}

absl::Status Schema::SetMirror(uint32_t edge_type,
                               std::optional<uint32_t> mirror) {
  AG_RETURN_IF_ERROR(
      Check({Kind::kEdge, std::max(edge_type, mirror.value_or(0))}));
  EdgeTypeInfo& info = edge_types[edge_type];
  if (mirror && (edge_types[*mirror].src != info.dst ||
                 edge_types[*mirror].dst != info.src)) {
    return Invalid(Label({Kind::kEdge, *mirror}), " cannot be the reverse of ",
                   Label({Kind::kEdge, edge_type}),
                   ": it must join the same node types, the other way around");
  }
  info.mirror = mirror;
  return absl::OkStatus();
}

absl::Status CheckName(std::string_view name) {
  AG_RETURN_IF_ERROR(CheckStoredName(name));
  for (size_t i = 0; i < name.size(); ++i) {
    if (LeadingControlBytes(name.substr(i)) > 0) return BadName(name);
  }
  return absl::OkStatus();
}

absl::Status CheckStoredName(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes ||
      std::ranges::any_of(name, absl::ascii_iscntrl) || !IsUtf8(name)) {
    return BadName(name);
  }
  return absl::OkStatus();
}

absl::Status CheckNodeCount(uint64_t count) {
  if (count <= kMaxNodes) return absl::OkStatus();
  return Invalid(
      count,
      " nodes are too many: node ids have 32 bits, so a type has at most ",
      kMaxNodes);
}

absl::Status CheckIds(std::span<const int64_t> ids, uint64_t count,
                      std::string_view role, Kind kind) {
  const auto bad = std::ranges::find_if(
      ids, [count](int64_t id) { return static_cast<uint64_t>(id) >= count; });
  if (bad == ids.end()) return absl::OkStatus();
  return OutOfRange(role, " ", *bad, " (at position ", bad - ids.begin(),
                    ") is out of range: there are ", count, " ", NameOf(kind),
                    "s");
}

}  // namespace aethergraph
