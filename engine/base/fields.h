// Visits the members of a struct by name. Options, queries and write operations
// each list their members' names once:
//
//   struct DegreesQuery {
//     static constexpr std::array kFields = {"edge_type", "nodes"};
//     uint32_t edge_type = 0;
//     std::span<const int64_t> nodes;
//   };
//
// The conversions to Protobuf, from Python and to the log all go through that
// list, so none of them has code for any one member.

#ifndef AETHERGRAPH_ENGINE_BASE_FIELDS_H_
#define AETHERGRAPH_ENGINE_BASE_FIELDS_H_

#include <cstddef>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/status/status.h"

namespace aethergraph {

template <class T>
concept HasFields = requires { T::kFields; };

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++26-extensions"

// Calls `visit(name, member)` for each member in order, until one call returns
// an error.
template <HasFields T>
absl::Status ForEachField(T& object, const auto& visit) {
  auto& [... members] = object;
  static_assert(sizeof...(members) == T::kFields.size(),
                "kFields must name every member, in order");
  absl::Status status;
  size_t index = 0;
  std::ignore = ((status = visit(T::kFields[index++], members)).ok() && ...);
  return status;
}

#pragma clang diagnostic pop

// Makes a new `variant` hold the alternative whose `kName` is `name`, with its
// default values. Returns false if there is none.
template <size_t kIndex = 0, class Variant>
bool EmplaceNamed(std::string_view name, Variant& variant) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    return false;
  } else if (name == std::variant_alternative_t<kIndex, Variant>::kName) {
    if (variant.index() != kIndex) variant.template emplace<kIndex>();
    return true;
  } else {
    return EmplaceNamed<kIndex + 1>(name, variant);
  }
}

// Returns that alternative as a value.
template <class Variant>
std::optional<Variant> AlternativeNamed(std::string_view name) {
  std::optional<Variant> variant(std::in_place);
  if (!EmplaceNamed(name, *variant)) variant.reset();
  return variant;
}

// Returns the `kName` of the alternative that the variant holds.
template <class... Alternatives>
std::string_view AlternativeName(const std::variant<Alternatives...>& variant) {
  return std::visit([](const auto& held) { return held.kName; }, variant);
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_FIELDS_H_
