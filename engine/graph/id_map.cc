#include "engine/graph/id_map.h"

#include <algorithm>
#include <utility>

#include "engine/base/status.h"
#include "engine/memory/memory.h"

namespace aethergraph {
namespace {

template <class T>
T DecodeInteger(std::string_view id) {
  T number = 0;
  id.copy(reinterpret_cast<char*>(&number), sizeof(T));
  return number;
}

}  // namespace

IdMap IdMap::Empty(ExternalIds kind) {
  if (kind == ExternalIds::kText) return {{DType::kUInt8, {0}, {}}};
  return {
      {kind == ExternalIds::kInt64 ? DType::kInt64 : DType::kUInt64, {0}, {}}};
}

ExternalIds IdMap::kind() const {
  if (ids.dtype == DType::kUInt8) return ExternalIds::kText;
  return ids.dtype == DType::kInt64 ? ExternalIds::kInt64
                                    : ExternalIds::kUInt64;
}

std::strong_ordering IdMap::Compare(std::string_view a,
                                    std::string_view b) const {
  if (kind() == ExternalIds::kText) return a <=> b;
  return kind() == ExternalIds::kInt64
             ? DecodeInteger<int64_t>(a) <=> DecodeInteger<int64_t>(b)
             : DecodeInteger<uint64_t>(a) <=> DecodeInteger<uint64_t>(b);
}

absl::StatusOr<NodeId> IdMap::NodeAt(uint64_t rank) const {
  if (order.rows() == 0) return rank;
  const NodeId node = order.As<NodeId>()[rank];
  if (node < size()) return node;
  return Corrupt("the id map names node ", node, ", but has ", size());
}

absl::Status IdMap::CheckShape() const {
  const auto is = [](const Array& array, DType dtype) {
    return array.dtype == dtype && array.shape.size() == 1;
  };
  const bool is_text =
      ends.rows() > 0 || (ids.dtype == DType::kUInt8 && ids.data.empty());
  if ((is_text ? is(ids, DType::kUInt8)
               : is(ids, DType::kInt64) || is(ids, DType::kUInt64)) &&
      is(ends, DType::kUInt64) && is(order, DType::kUInt32) &&
      order.rows() <= size()) {
    return absl::OkStatus();
  }
  return Invalid("the columns of the id map do not fit one another");
}

absl::StatusOr<std::string_view> IdMap::IdOf(uint64_t node) const {
  const std::string_view all(ids.As<char>());
  if (ends.rows() == 0) return all.substr(node * 8, 8);
  const uint64_t begin = node == 0 ? 0 : ends.As<uint64_t>()[node - 1];
  const uint64_t end = ends.As<uint64_t>()[node];
  if (begin <= end && end <= all.size()) return all.substr(begin, end - begin);
  return Corrupt("the id of node ", node, " lies outside the id map");
}

std::string IdMap::TextOf(uint64_t node) const {
  if (kind() == ExternalIds::kText) return std::string(IdOf(node).value_or(""));
  return kind() == ExternalIds::kInt64 ? absl::StrCat(ids.As<int64_t>()[node])
                                       : absl::StrCat(ids.As<uint64_t>()[node]);
}

absl::StatusOr<bool> IdMap::HasId(uint64_t node) const {
  if (node >= size() || num_ids() == size()) return node < size();
  AG_ASSIGN_OR_RETURN(const std::string_view id, IdOf(node));
  AG_ASSIGN_OR_RETURN(const std::optional<NodeId> found, Find(id));
  return found == node;
}

absl::StatusOr<std::optional<NodeId>> IdMap::Find(std::string_view id) const {
  for (uint64_t low = 0, high = num_ids(); low < high;) {
    const uint64_t middle = (low + high) / 2;
    AG_ASSIGN_OR_RETURN(const NodeId node, NodeAt(middle));
    AG_ASSIGN_OR_RETURN(const std::string_view other, IdOf(node));
    const std::strong_ordering place = Compare(id, other);
    if (place == 0) return node;
    if (place < 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return std::nullopt;
}

absl::StatusOr<IdMap> IdMap::Permuted(std::span<const int64_t> old_nodes,
                                      std::span<const NodeId> new_nodes) const {
  if (size() == 0) return *this;
  const bool text = kind() == ExternalIds::kText;
  const uint64_t count = old_nodes.size();
  IdMap moved = {{ids.dtype, {text ? ids.rows() : count}, {}},
                 {DType::kUInt64, {text ? count : 0}, {}},
                 {DType::kUInt32, {num_ids()}, {}}};
  for (Array* array : {&moved.ids, &moved.ends, &moved.order}) {
    AG_ASSIGN_OR_RETURN(array->data,
                        Allocate(array->rows() * SizeOf(array->dtype)));
  }
  for (uint64_t i = 0, end = 0; i < count; ++i) {
    AG_ASSIGN_OR_RETURN(
        const std::string_view id,
        std::cmp_less(old_nodes[i], size()) ? IdOf(old_nodes[i]) : "");
    if (id.size() > moved.ids.data.size() - end) {
      return Corrupt("the ids of the id map overlap");
    }
    std::ranges::copy(id, moved.ids.As<char>().data() + end);
    end += text ? id.size() : sizeof(uint64_t);
    if (text) moved.ends.As<uint64_t>()[i] = end;
  }
  for (uint64_t rank = 0; rank < num_ids(); ++rank) {
    AG_ASSIGN_OR_RETURN(const NodeId node, NodeAt(rank));
    moved.order.As<NodeId>()[rank] = new_nodes[node];
  }
  return moved;
}

}  // namespace aethergraph
