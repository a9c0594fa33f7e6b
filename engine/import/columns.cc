#include "engine/import/columns.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

enum Role : uint8_t { kSrc, kDst, kWeight, kTime, kRoles };

// The first of each is what --columns calls it.
constexpr std::array<std::string_view, kRoles> kNames = {
    "src source from u head srcid sourceid fromid sourcenode fromnode "
    "fromnodeid srcnode",
    "dst target to v tail dest destination dstid targetid toid targetnode "
    "tonode tonodeid dstnode",
    "weight edgeweight",
    "time timestamp ts",
};

using Places = std::array<std::optional<size_t>, kRoles>;

// Ignores case and punctuation. kRoles if the name is none of ours.
Role RoleOf(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) { return !absl::ascii_isalnum(c); });
  const auto found = std::ranges::find_if(kNames, [&](std::string_view names) {
    return std::ranges::contains(Fields(absl::StrSplit(names, ' ')), plain);
  });
  return static_cast<Role>(found - kNames.begin());
}

absl::StatusOr<Places> FindRoles(const Fields& names) {
  Places places;
  for (size_t i = 0; i < names.size(); ++i) {
    const Role role = RoleOf(names[i]);
    if (role == kRoles) continue;
    if (const std::optional<size_t> other = places[role]) {
      return Invalid(Quote(names[*other]), " and ", Quote(names[i]),
                     " name the same thing; say which to read with --columns");
    }
    places[role] = i;
  }
  return places;
}

}  // namespace

absl::StatusOr<Columns> Columns::FromList(std::string_view list) {
  const Fields names = absl::StrSplit(list, ',');
  for (const std::string_view name : names) {
    if (absl::StripAsciiWhitespace(name) == "-" || RoleOf(name) != kRoles) {
      continue;
    }
    return Invalid("--columns: ", Quote(name),
                   " is not one of src, dst, weight, time and -");
  }
  AG_ASSIGN_OR_RETURN(const Places places, At("--columns", FindRoles(names)));
  const auto [src, dst, weight, time] = places;
  if (!src || !dst) return Invalid("--columns must have both src and dst");
  return Columns{*src, *dst, weight, time};
}

absl::StatusOr<Columns> Columns::FromHeader(const Fields& names) {
  AG_ASSIGN_OR_RETURN(Places places, FindRoles(names));
  // The unnamed field that pandas and R put first is a row number.
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || RoleOf(names[i]) != kRoles) continue;
    if (std::optional<size_t>& end = places[places[kSrc] ? kDst : kSrc]; !end) {
      end = i;
    }
  }
  const auto [src, dst, weight, time] = places;
  if (!src || !dst) {
    return Invalid(
        "the header names no source and destination; choose them with "
        "--columns");
  }
  return Columns{*src, *dst, weight, time};
}

bool Columns::NamesBothEnds(const Fields& names) {
  return std::ranges::contains(names, kSrc, RoleOf) &&
         std::ranges::contains(names, kDst, RoleOf);
}

size_t Columns::width() const {
  return std::max({src, dst, weight.value_or(0), time.value_or(0)}) + 1;
}

}  // namespace aethergraph
