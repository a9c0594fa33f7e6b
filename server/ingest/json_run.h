// Most streams send one edge a message, always in the same words:
//
//   {"type": "rates", "src": 1, "dst": 2, "time": 5}
//   {"type": "rates", "src": 7, "dst": 3, "time": 6}
//
// A run joins such events into one Events, so that their meaning is worked out,
// and checked against the schema, once for all of them.

#ifndef AETHERGRAPH_SERVER_INGEST_JSON_RUN_H_
#define AETHERGRAPH_SERVER_INGEST_JSON_RUN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/store/event.h"
#include "server/ingest/json_parser.h"

namespace aethergraph {

class JsonRun {
 public:
  // Starts a run with `json`, which was read as `events`, if that inserts one
  // edge whose attributes are plain numbers. `json` must outlive the run.
  static std::optional<JsonRun> Start(JsonValue json, const Events& events);

  // Adds the event and returns true, if it has the same fields as the first, in
  // the same order, and differs only in its ids and attributes.
  bool Append(JsonValue json);

  size_t size() const { return size_; }

  // Turns the `events` that started the run into those of the whole run.
  absl::Status Finish(Events& events) const;

 private:
  // The values of one field, in all the events so far.
  struct Column {
    enum class Kind : uint8_t { kConstant, kNumberIds, kTextIds, kAttribute };

    bool Takes(JsonValue value) const;
    void Append(JsonValue value);

    Kind kind;
    std::string_view name;
    JsonValue first;
    // The integers, the bits of the floats, or where each text ends in `text`.
    std::vector<int64_t> words = {};
    std::string text = {};
    bool floats = false;
    bool has_large_integer = false;  // One that a float cannot hold exactly.
  };

  JsonRun() = default;

  std::vector<Column> columns_;
  size_t size_ = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_JSON_RUN_H_
