// Parses JSON with simdjson, and gives the fields of an object by name.

#ifndef AETHERGRAPH_SERVER_INGEST_JSON_PARSER_H_
#define AETHERGRAPH_SERVER_INGEST_JSON_PARSER_H_

#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "simdjson.h"

namespace aethergraph {

using JsonValue = simdjson::dom::element;
using JsonArray = simdjson::dom::array;
using JsonObject = simdjson::dom::object;

// Returns "object", "array", "string", "number", "boolean" or "null".
std::string_view TypeNameOf(JsonValue value);

// A parser reuses its memory from one text to the next. It throws
// std::bad_alloc if it can get none. For one thread at a time.
class JsonParser {
 public:
  JsonParser();

  // The result is valid until the next call. Text that is no JSON is DATA_LOSS.
  absl::StatusOr<JsonValue> Parse(std::string_view text);

 private:
  simdjson::dom::parser parser_;
};

// The fields of an object, in the order of their names. Of several with one
// name the last counts, and a null field counts as absent.
class JsonFields {
 public:
  struct Field {
    std::string_view name;
    JsonValue value;
  };

  explicit JsonFields(JsonObject object);

  std::optional<JsonValue> Find(std::string_view name) const;
  void Remove(std::string_view name);

  const Field* begin() const { return fields_.begin(); }
  const Field* end() const { return fields_.end(); }

 private:
  absl::InlinedVector<Field, 8> fields_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_JSON_PARSER_H_
