// The description of a graph's tables as the user wrote it, in a TOML file or a
// Python dict, before it is checked. ParseSpec gives it its meaning.

#ifndef AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_H_
#define AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/import/formats/arrow_table.h"

namespace aethergraph {

// A value, or a list or map of further settings.
struct Setting {
  // These say how to take `children`. Only those of a map have keys.
  struct List {};
  struct Map {};
  // Settings that name the same Arrow stream share the pointer.
  using Stream = std::shared_ptr<const OpenStream>;
  using Value =
      std::variant<Map, List, bool, int64_t, double, std::string, Stream>;

  // Appends a child. The result is valid until the next one is appended.
  Setting& Add(std::string child_key, Value child_value) {
    return children.emplace_back(std::move(child_key), std::move(child_value));
  }

  template <class T>
  bool Is() const {
    return std::holds_alternative<T>(value);
  }

  std::string key = {};
  Value value = {};
  uint64_t line = 0;  // Where the TOML file has it, or 0.
  std::vector<Setting> children = {};
};

// Writes a description as a TOML file. It must hold no streams.
std::string ToToml(const Setting& root);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_IMPORT_TABLES_SETTING_H_
