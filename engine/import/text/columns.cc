#include "engine/import/text/columns.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

enum Role : uint8_t { kSrc, kDst, kWeight, kTime, kRelation, kRoles };

// The first of each is what --columns calls it.
constexpr std::array<std::string_view, kRoles> kNames = {
    "src source from u head subject srcid sourceid fromid sourcenode fromnode "
    "fromnodeid srcnode",
    "dst target to v tail object dest destination dstid targetid toid "
    "targetnode "
    "tonode tonodeid dstnode",
    "weight edgeweight",
    "time timestamp ts datetime",
    "relation rel relationship predicate edgetype reltype relationtype",
};

using Places = std::array<std::optional<size_t>, kRoles>;

// kRoles if the name is none of ours.
Role RoleOf(std::string_view name) {
  const auto found = std::ranges::find_if(
      kNames, [&](std::string_view names) { return IsNamed(name, names); });
  return static_cast<Role>(found - kNames.begin());
}

absl::StatusOr<Columns> Of(const Places& places, std::string_view problem) {
  const auto [src, dst, weight, time, relation] = places;
  if (!src || !dst) return Invalid(problem);
  return Columns{*src, *dst, weight, time, relation};
}

// The two sides of the first `c`, without padding.
std::pair<std::string_view, std::string_view> Cut(std::string_view text,
                                                  char c) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(c, 1));
  return {absl::StripAsciiWhitespace(parts.first),
          absl::StripAsciiWhitespace(parts.second)};
}

}  // namespace

std::string PlainName(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) {
    return absl::ascii_ispunct(c) || absl::ascii_isspace(c);
  });
  return plain;
}

bool IsNamed(std::string_view name, std::string_view names) {
  return std::ranges::contains(Fields(absl::StrSplit(names, ' ')),
                               PlainName(name));
}

bool NamesNodes(std::string_view name) {
  return absl::AsciiStrToLower(name).ends_with("_id") || name.ends_with("Id") ||
         IsNamed(name,
                 "user userid item itemid movie movieid product productid "
                 "node1 node2 nodea "
                 "nodeb id1 id2 parent child follower followee sender receiver "
                 "recipient");
}

bool NamesRowNumbers(std::string_view name) {
  return name.empty() || IsNamed(name, "index unnamed0");
}

absl::StatusOr<Columns> Columns::FromList(std::string_view list,
                                          std::span<const std::string> names) {
  Places places;
  std::array<std::string_view, kRoles> types;
  size_t next = 0;
  for (const std::string_view entry : absl::StrSplit(list, ',')) {
    size_t place = next++;
    const auto [rest, type] = Cut(entry, ':');
    const auto [word, name] = Cut(rest, '=');
    if (word == "-") continue;
    const Role role = RoleOf(word);
    if (role == kRoles || (!type.empty() && role > kDst)) {
      return Invalid("--columns: ", Quote(entry),
                     " is not one of src[:TYPE], dst[:TYPE], weight, time, "
                     "relation and -");
    }
    if (places[role]) return Invalid("--columns has ", Quote(word), " twice");
    if (!name.empty()) {
      place = std::ranges::find(names, name) - names.begin();
      if (place == names.size()) {
        return Invalid("--columns: no header names a column ", Quote(name));
      }
    }
    places[role] = place;
    types[role] = type;
  }
  AG_ASSIGN_OR_RETURN(Columns columns,
                      Of(places, "--columns must have both src and dst"));
  columns.src_type = types[kSrc];
  columns.dst_type = types[kDst];
  return columns;
}

absl::StatusOr<Columns> Columns::FromHeader(
    std::span<const std::string> names) {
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
  std::vector<size_t> others;
  for (size_t i = 0; i < names.size(); ++i) {
    const Role role = RoleOf(names[i]);
    if (!NamesRowNumbers(names[i]) && (role == kRoles || role <= kDst)) {
      others.push_back(i);
    }
  }
  // A first column called id numbers the rows, if two more follow.
  if (others.size() > 2 && IsNamed(names[others[0]], "id")) {
    others.erase(others.begin());
  }
  // Alone, a name such as "target" or "subject" may mean something else.
  if (others.size() >= 2 && !(places[kSrc] && places[kDst])) {
    const bool reversed =
        places[kSrc] == others[1] || places[kDst] == others[0];
    places[kSrc] = others[reversed ? 1 : 0];
    places[kDst] = others[reversed ? 0 : 1];
  }
  return Of(
      places,
      "the header names no source and destination; choose them with --columns");
}

bool Columns::IsHeader(const Fields& names) {
  return (std::ranges::contains(names, kSrc, RoleOf) &&
          std::ranges::contains(names, kDst, RoleOf)) ||
         (names.size() > 1 && NamesNodes(names[0]) && NamesNodes(names[1]));
}

size_t Columns::width() const {
  return 1 + std::max({src, dst, weight.value_or(0), time.value_or(0),
                       relation.value_or(0)});
}

}  // namespace aethergraph
