#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_READER_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_READER_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "engine/base/status.h"
#include "engine/import/tables/setting.h"

namespace aethergraph {

// Reads one setting of a description as the type that it should have. The first
// mistake goes to `status`, with its place, and reading carries on with default
// values, so that callers need not check each step.
class SettingReader {
 public:
  SettingReader(const Setting& setting, const Path& file, absl::Status& status,
                std::string path = {})
      : setting_(setting),
        file_(file),
        status_(status),
        path_(std::move(path)) {}

  const Setting& setting() const { return setting_; }
  const Path& file() const { return file_; }

  // Returns such as "graph.toml, line 7, edges[0].src".
  std::string place() const {
    std::vector<std::string> parts;
    if (!file_.empty()) parts.push_back(file_);
    if (setting_.line > 0) {
      parts.push_back(absl::StrCat("line ", setting_.line));
    }
    if (!path_.empty()) parts.push_back(path_);
    return parts.empty() ? "the description" : absl::StrJoin(parts, ", ");
  }

  void Fail(const auto&... cause) const { Check(Invalid(cause...)); }
  void Check(const absl::Status& status) const {
    if (!status.ok()) status_.Update(At(place(), status));
  }

  // Returns the value. `what` describes a T for the message.
  template <class T>
  T As(std::string_view what) const {
    if (const T* value = std::get_if<T>(&setting_.value)) return *value;
    Fail("this must be ", what);
    return {};
  }
  bool Flag() const { return As<bool>("true or false"); }
  std::string Text() const {
    std::string text = As<std::string>("a string");
    if (text.empty()) Fail("this must not be empty");
    return text;
  }

  // Returns the position of the value among `choices`.
  size_t Choice(absl::Span<const std::string_view> choices) const {
    const auto* text = std::get_if<std::string>(&setting_.value);
    const auto* found =
        text != nullptr ? std::ranges::find(choices, *text) : choices.end();
    if (found != choices.end()) return found - choices.begin();
    Fail("this must be one of \"", absl::StrJoin(choices, "\", \""), "\"");
    return 0;
  }

  std::vector<SettingReader> Children() const {
    std::vector<SettingReader> children;
    children.reserve(setting_.children.size());
    for (const Setting& child : setting_.children) {
      children.emplace_back(
          child, file_, status_,
          setting_.Is<Setting::List>()
              ? absl::StrCat(path_, "[", children.size(), "]")
              : absl::StrCat(path_, path_.empty() ? "" : ".", child.key));
    }
    return children;
  }

  // Returns the items of a list, or else this setting alone.
  std::vector<SettingReader> OneOrMore() const {
    if (!setting_.Is<Setting::List>()) return {*this};
    if (setting_.children.empty()) Fail("this must not be empty");
    return Children();
  }

  // Requires a map that has no keys but the space-separated `known`.
  void AllowKeys(std::string_view known) const {
    As<Setting::Map>("a table of keys");
    const std::vector<std::string_view> keys = absl::StrSplit(known, ' ');
    for (const SettingReader& child : Children()) {
      if (std::ranges::contains(keys, child.setting_.key)) continue;
      child.Fail("the key ", Quote(child.setting_.key),
                 " is unknown; the keys here are ", absl::StrJoin(keys, ", "));
    }
  }

  std::optional<SettingReader> Find(std::string_view key) const {
    for (const SettingReader& child : Children()) {
      if (child.setting_.key == key) return child;
    }
    return std::nullopt;
  }
  SettingReader Require(std::string_view key) const {
    if (const std::optional<SettingReader> child = Find(key)) return *child;
    Fail("the key ", Quote(key), " is missing");
    return *this;
  }

 private:
  const Setting& setting_;
  const Path& file_;
  absl::Status& status_;
  std::string path_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_READER_H_
