#include "engine/import/text/columns.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/status.h"

namespace aethergraph {
namespace {

enum Role : uint8_t { kSrc, kDst, kWeight, kTime, kRelation, kNumRoles };

// The normalized column names that identify each role. The first name of each
// is the one that --columns documents.
constexpr std::array<std::string_view, kNumRoles> kNamesByRole = {
    "src source from u head subject srcid sourceid fromid sourcenode fromnode "
    "fromnodeid srcnode",
    "dst target to v tail object dest destination dstid targetid toid "
    "targetnode "
    "tonode tonodeid dstnode",
    "weight edgeweight",
    "time timestamp ts datetime",
    "relation rel relationship predicate edgetype reltype relationtype",
};

// The position of the column that has each role, if any has.
using RolePositions = std::array<std::optional<size_t>, kNumRoles>;

// Returns the role that a column's name identifies, or kNumRoles if none.
Role RoleOf(std::string_view text) {
  const TypedName typed(text);
  if (typed.type == "startid") return kSrc;
  if (typed.type == "endid") return kDst;
  if (typed.type == "type" || text == "~label") return kRelation;
  if (typed.type == "ignore") return kNumRoles;
  const std::string_view name = typed.name;
  const auto found = std::ranges::find_if(
      kNamesByRole,
      [&](std::string_view names) { return IsNamed(name, names); });
  return static_cast<Role>(found - kNamesByRole.begin());
}

// Fails with the message `problem` if the source or destination is missing.
absl::StatusOr<Columns> ToColumns(const RolePositions& positions,
                                  std::string_view problem) {
  const auto [src, dst, weight, time, relation] = positions;
  if (!src || !dst) return Invalid(problem);
  return Columns{*src, *dst, weight, time, relation};
}

// Splits `text` at the first `c`, and strips whitespace from both parts.
std::pair<std::string_view, std::string_view> SplitAtFirst(
    std::string_view text, char c) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(c, 1));
  return {absl::StripAsciiWhitespace(parts.first),
          absl::StripAsciiWhitespace(parts.second)};
}

// Returns the kind of node that a column's name gives, without the words that
// only say which end it is. "fromUserId" and "user_2" give "user", and "source"
// and "follower" give nothing.
std::string KindOf(std::string_view name) {
  std::string spaced;
  for (char last = ' '; const char c : name) {
    if (absl::ascii_isupper(c) && absl::ascii_islower(last)) spaced += ' ';
    spaced += absl::ascii_ispunct(c) || absl::ascii_isdigit(c) ? ' ' : c;
    last = c;
  }
  std::string kind;
  for (const std::string_view word : absl::StrSplit(spaced, ' ')) {
    if (word.size() > 1 && RoleOf(word) > kDst &&
        !IsNamed(word,
                 "id idx node vertex start end left right parent child citing "
                 "cited follower followee followed friend sender receiver "
                 "recipient")) {
      kind += absl::AsciiStrToLower(word);
    }
  }
  return kind;
}

}  // namespace

TypedName::TypedName(std::string_view text) : name(text) {
  const auto [before, after] = SplitAtFirst(text, ':');
  const auto [word, space] = SplitAtFirst(after, '(');
  if (!IsNamed(word,
               "id startid endid type label ignore byte short int long float "
               "double boolean string date datetime localdatetime")) {
    return;
  }
  name = before;
  type = NormalizeName(word);
  id_space = space.substr(0, space.find(')'));
}

bool NameDifferentKinds(std::string_view src, std::string_view dst) {
  if (RoleOf(src) == kSrc && RoleOf(dst) == kDst) return false;
  const std::string src_kind = KindOf(src);
  const std::string dst_kind = KindOf(dst);
  return !src_kind.empty() && !dst_kind.empty() && src_kind != dst_kind;
}

std::string NormalizeName(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) {
    return absl::ascii_ispunct(c) || absl::ascii_isspace(c);
  });
  return plain;
}

bool IsNamed(std::string_view name, std::string_view names) {
  return std::ranges::contains(Fields(absl::StrSplit(names, ' ')),
                               NormalizeName(name));
}

bool IsNodeColumnName(std::string_view name) {
  return absl::AsciiStrToLower(name).ends_with("_id") || name.ends_with("Id") ||
         IsNamed(name,
                 "user userid item itemid movie movieid product productid "
                 "node1 node2 nodea "
                 "nodeb id1 id2 parent child follower followee sender receiver "
                 "recipient");
}

bool IsRowNumberColumnName(std::string_view name) {
  return name.empty() || IsNamed(name, "index unnamed0");
}

absl::StatusOr<Columns> Columns::FromList(std::string_view list,
                                          std::span<const std::string> names) {
  RolePositions positions;
  std::array<std::string_view, kNumRoles> types;
  size_t next = 0;
  for (const std::string_view entry : absl::StrSplit(list, ',')) {
    size_t position = next++;
    auto [word, name] = SplitAtFirst(entry, '=');
    std::string_view type;
    // A header's name may itself have a colon, as ":START_ID" has.
    if (!entry.contains('=')) {
      std::tie(word, type) = SplitAtFirst(entry, ':');
    } else if (const size_t colon = name.rfind(':');
               colon != name.npos && !std::ranges::contains(names, name)) {
      type = absl::StripAsciiWhitespace(name.substr(colon + 1));
      name = absl::StripAsciiWhitespace(name.substr(0, colon));
    }
    if (word == "-") continue;
    const Role role = RoleOf(word);
    if (role == kNumRoles || (!type.empty() && role > kDst)) {
      return Invalid("--columns: ", Quote(entry),
                     " is not one of src[:TYPE], dst[:TYPE], weight, time, "
                     "relation and -");
    }
    if (positions[role]) {
      return Invalid("--columns has ", Quote(word), " twice");
    }
    if (!name.empty()) {
      position = std::ranges::find(names, name) - names.begin();
      if (position == names.size()) {
        return Invalid("--columns: no header names a column ", Quote(name));
      }
    }
    positions[role] = position;
    types[role] = type;
  }
  AG_ASSIGN_OR_RETURN(
      Columns columns,
      ToColumns(positions, "--columns must have both src and dst"));
  columns.src_type = types[kSrc];
  columns.dst_type = types[kDst];
  return columns;
}

absl::StatusOr<Columns> Columns::FromHeader(
    std::span<const std::string> names) {
  RolePositions positions;
  for (size_t i = 0; i < names.size(); ++i) {
    const Role role = RoleOf(names[i]);
    if (role == kNumRoles) continue;
    if (const std::optional<size_t> other = positions[role]) {
      return Invalid(Quote(names[*other]), " and ", Quote(names[i]),
                     " name the same thing; say which to read with --columns");
    }
    positions[role] = i;
  }
  // The columns that could be the source or the destination.
  std::vector<size_t> candidates;
  for (size_t i = 0; i < names.size(); ++i) {
    const Role role = RoleOf(names[i]);
    if (!IsRowNumberColumnName(names[i]) &&
        (role == kNumRoles || role <= kDst)) {
      candidates.push_back(i);
    }
  }
  // A first column called "id" numbers the rows, if two more candidates follow.
  if (candidates.size() > 2 && IsNamed(names[candidates[0]], "id")) {
    candidates.erase(candidates.begin());
  }
  // Unless both ends were found by name, take the first two candidates. On its
  // own, a name such as "target" or "subject" may mean something else, so it
  // only decides their order.
  if (candidates.size() >= 2 && !(positions[kSrc] && positions[kDst])) {
    const bool reversed =
        positions[kSrc] == candidates[1] || positions[kDst] == candidates[0];
    positions[kSrc] = candidates[reversed ? 1 : 0];
    positions[kDst] = candidates[reversed ? 0 : 1];
  }
  AG_ASSIGN_OR_RETURN(Columns columns,
                      ToColumns(positions,
                                "the header names no source and destination; "
                                "choose them with --columns"));
  columns.src_type = TypedName(names[columns.src]).id_space;
  columns.dst_type = TypedName(names[columns.dst]).id_space;
  return columns;
}

bool Columns::IsHeader(const Fields& names) {
  return (std::ranges::contains(names, kSrc, RoleOf) &&
          std::ranges::contains(names, kDst, RoleOf)) ||
         (names.size() > 1 && IsNodeColumnName(names[0]) &&
          IsNodeColumnName(names[1]));
}

size_t Columns::width() const {
  return 1 + std::max({src, dst, weight.value_or(0), time.value_or(0),
                       relation.value_or(0)});
}

}  // namespace aethergraph
