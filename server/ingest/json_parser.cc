#include "server/ingest/json_parser.h"

#include <algorithm>
#include <new>
#include <stdexcept>
#include <tuple>

#include "engine/base/status.h"
#include "nlohmann/json.hpp"

namespace aethergraph {
namespace {

constexpr int kMaxDepth = 64;

absl::Status NestsTooDeep() {
  return Corrupt("JSON may nest at most ", kMaxDepth, " deep");
}

// simdjson does not tell where a text goes wrong. The library that writes our
// logs does, so it reads a refused text again, and keeps none of the values.
absl::Status DescribeError(std::string_view text, simdjson::error_code error) {
  if (error == simdjson::DEPTH_ERROR) return NestsTooDeep();
  using Json = nlohmann::json;
  try {
    std::ignore = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxDepth) throw std::length_error("too deep");
      return false;
    });
  } catch (const Json::exception& found) {
    // The message starts with a code in brackets, and may repeat the input.
    const std::string_view what = found.what();
    return Corrupt("bad JSON: ",
                   Quote(what.substr(what.find("] ") + 2), /*shown=*/160));
  } catch (const std::length_error&) {
    return NestsTooDeep();
  }
  return Corrupt("bad JSON: ", simdjson::error_message(error));
}

}  // namespace

std::string_view TypeNameOf(JsonValue value) {
  if (value.is_object()) return "object";
  if (value.is_array()) return "array";
  if (value.is_string()) return "string";
  if (value.is_bool()) return "boolean";
  return value.is_null() ? "null" : "number";
}

JsonParser::JsonParser() {
  // Without this, an integer beyond 64 bits would make the whole text bad.
  parser_.number_as_string(true);
  // simdjson counts the document itself as a level.
  if (parser_.allocate(/*capacity=*/256, kMaxDepth + 1) != simdjson::SUCCESS) {
    throw std::bad_alloc();
  }
}

absl::StatusOr<JsonValue> JsonParser::Parse(std::string_view text) {
  // A producer written in C may send the end of its string too.
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  JsonValue value;
  const simdjson::error_code error =
      parser_.parse(text.empty() ? "" : text.data(), text.size()).get(value);
  if (error == simdjson::SUCCESS) return value;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  return DescribeError(text, error);
}

JsonFields::JsonFields(JsonObject object) {
  for (const auto& [name, value] : object) fields_.push_back({name, value});
  // Reversed, the last field of each name comes first, which `unique` keeps.
  std::ranges::reverse(fields_);
  std::ranges::stable_sort(fields_, {}, &Field::name);
  const auto repeats = std::ranges::unique(fields_, {}, &Field::name);
  const auto nulls = std::ranges::remove_if(
      fields_.begin(), repeats.begin(),
      [](const Field& field) { return field.value.is_null(); });
  fields_.erase(nulls.begin(), fields_.end());
}

std::optional<JsonValue> JsonFields::Find(std::string_view name) const {
  const Field* const field =
      std::ranges::lower_bound(fields_, name, {}, &Field::name);
  if (field == end() || field->name != name) return std::nullopt;
  return field->value;
}

void JsonFields::Remove(std::string_view name) {
  const Field* const field = std::ranges::find(fields_, name, &Field::name);
  if (field != end()) fields_.erase(field);
}

}  // namespace aethergraph
