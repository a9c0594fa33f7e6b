#ifndef AETHERGRAPH_SERVER_INGEST_JSON_EVENTS_H_
#define AETHERGRAPH_SERVER_INGEST_JSON_EVENTS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/store/event.h"
#include "server/ingest/json_parser.h"

namespace aethergraph {

// Whether the text starts as a JSON object or array does.
bool LooksLikeJson(std::string_view text);

// Reads an object such as {"src": 1, "dst": 2, "time": 5}, or an array of them.
// See docs/ingest.md. The result does not refer to `json`.
absl::StatusOr<std::vector<Events>> ReadJsonEvents(JsonValue json,
                                                   EventIds by_default);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_JSON_EVENTS_H_
