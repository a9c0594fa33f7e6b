#include "engine/graph/external.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "engine/base/status.h"
#include "engine/base/text.h"

namespace aethergraph {

External External::Numbers(absl::Span<const int64_t> ids, bool create) {
  return External(List{.create = create, .words = {ids.begin(), ids.end()}});
}

External External::Texts(absl::Span<const std::string_view> ids, bool create) {
  List list = {.is_text = true, .create = create};
  list.words.reserve(ids.size());
  int64_t size = 0;
  for (const std::string_view id : ids) {
    list.words.push_back(size += std::ssize(id));
  }
  list.text.reserve(size);
  for (const std::string_view id : ids) list.text.append(id);
  return External(std::move(list));
}

absl::StatusOr<External> External::Packed(std::string_view text,
                                          absl::Span<const int64_t> ends,
                                          bool create) {
  if (ends.empty() || ends.front() < 0 || ends.back() != std::ssize(text) ||
      !std::ranges::is_sorted(ends)) {
    return Invalid(
        "the ends of external ids must ascend to the end of their text");
  }
  return External(
      List{true, create, std::string(text), {ends.begin(), ends.end()}});
}

External External::Select(std::span<const size_t> positions) const {
  List list = {.is_text = is_text(), .create = create()};
  list.words.reserve(positions.size());
  for (const size_t i : positions) {
    if (is_text()) list.text.append((*this)[i]);
    list.words.push_back(is_text() ? std::ssize(list.text) : numbers()[i]);
  }
  return External(std::move(list));
}

External External::AsTexts() const {
  List list = {.is_text = true, .create = create()};
  for (const int64_t number : numbers()) {
    absl::StrAppend(&list.text, number);
    list.words.push_back(std::ssize(list.text));
  }
  return External(std::move(list));
}

std::optional<int64_t> External::AsNumber(size_t i, ExternalIds kind) const {
  const bool is_unsigned = kind == ExternalIds::kUInt64;
  if (!is_text()) {
    const int64_t number = numbers()[i];
    return is_unsigned && number < 0 ? std::nullopt : std::optional(number);
  }
  int64_t number = 0;
  const bool parsed =
      is_unsigned
          ? absl::SimpleAtoi((*this)[i], reinterpret_cast<uint64_t*>(&number))
          : absl::SimpleAtoi((*this)[i], &number);
  return parsed ? std::optional(number) : std::nullopt;
}

absl::StatusOr<External> External::AsStoredIn(const Schema& schema,
                                              uint32_t node_type) const {
  const TypeId type = {Kind::kNode, node_type};
  AG_RETURN_IF_ERROR(schema.Check(type));
  const ExternalIds kind = schema[type].external_ids;
  if (kind == ExternalIds::kText) return is_text() ? *this : AsTexts();
  if (kind == ExternalIds::kNone) {
    // An empty type will take the ids in whichever form comes first.
    if (schema[type].count == 0) return *this;
    if (schema[type].Find(kOriginalIdAttribute)) {
      return Invalid(schema.Label(type),
                     " has been reordered, and has no id map; its old ids are ",
                     kOriginalIdAttribute);
    }
  }
  if (!is_text() && kind != ExternalIds::kUInt64) return *this;
  List list = {.create = create()};
  for (size_t i = 0; i < size(); ++i) {
    const std::optional<int64_t> number = AsNumber(i, kind);
    if (!number) {
      return Invalid(
          Show(i, ExternalIds::kInt64), " cannot be an external id of ",
          schema.Label(type),
          kind == ExternalIds::kNone
              ? ", which has no id map, so that its ids are its nodes' numbers"
          : kind == ExternalIds::kInt64 ? ", whose ids are int64"
                                        : ", whose ids are uint64");
    }
    list.words.push_back(*number);
  }
  return External(std::move(list));
}

std::string External::Show(size_t i, ExternalIds kind) const {
  if (is_text()) return Quote((*this)[i]);
  return kind == ExternalIds::kUInt64
             ? absl::StrCat(static_cast<uint64_t>(numbers()[i]))
             : absl::StrCat(numbers()[i]);
}

absl::Status NoSuchNode(const Schema& schema, uint32_t node_type,
                        const External& stored, size_t position) {
  const TypeId type = {Kind::kNode, node_type};
  return OutOfRange(schema.Label(type), " has no node with the external id ",
                    stored.Show(position, schema[type].external_ids));
}

}  // namespace aethergraph
