#include "engine/import/tables/setting.h"

#include <algorithm>

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace aethergraph {
namespace {

std::string TomlString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&quoted, "\\u%04x", int{c});
      continue;
    }
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + "\"";
}

std::string TomlKey(const std::string& key) {
  const bool is_bare = !key.empty() && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  });
  return is_bare ? key : TomlString(key);
}

std::string TomlValue(const Setting& setting) {
  std::vector<std::string> parts;
  parts.reserve(setting.children.size());
  for (const Setting& child : setting.children) {
    parts.push_back(
        (setting.Is<Setting::Map>() ? TomlKey(child.key) + " = " : "") +
        TomlValue(child));
  }
  const std::string joined = absl::StrJoin(parts, ", ");
  return std::visit(
      absl::Overload{
          [&](Setting::Map) { return "{ " + joined + " }"; },
          [&](Setting::List) { return "[" + joined + "]"; },
          [](bool flag) { return std::string(flag ? "true" : "false"); },
          [](int64_t number) { return absl::StrCat(number); },
          [](double number) { return absl::StrFormat("%.17g", number); },
          [](const std::string& text) { return TomlString(text); },
          [](const Setting::Stream&) { return std::string(); },
      },
      setting.value);
}

// Writes a line for each child, or for each entry of a child that is a map.
void AppendLines(const Setting& map, const std::string& prefix,
                 std::string& out) {
  for (const Setting& child : map.children) {
    if (prefix.empty() && child.Is<Setting::Map>()) {
      AppendLines(child, TomlKey(child.key) + ".", out);
    } else {
      absl::StrAppend(&out, prefix, TomlKey(child.key), " = ", TomlValue(child),
                      "\n");
    }
  }
}

}  // namespace

std::string ToToml(const Setting& root) {
  // TOML wants the keys of the top level before any heading.
  std::string top;
  std::string tables;
  for (const Setting& part : root.children) {
    if (!part.Is<Setting::Map>() && !part.Is<Setting::List>()) {
      absl::StrAppend(&top, TomlKey(part.key), " = ", TomlValue(part), "\n");
    }
    for (const Setting& table : part.children) {
      tables += part.Is<Setting::Map>()
                    ? "\n[" + part.key + "." + TomlKey(table.key) + "]\n"
                    : "\n[[" + part.key + "]]\n";
      AppendLines(table, "", tables);
    }
  }
  return std::string(absl::StripLeadingAsciiWhitespace(top + tables));
}

}  // namespace aethergraph
