// Reads the numbers, the text and the ids in the fields of a JSON event.

#ifndef AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_
#define AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "engine/graph/external.h"
#include "engine/memory/array.h"
#include "engine/store/event.h"
#include "server/ingest/json_parser.h"

namespace aethergraph {

// Each of these reads the field `name`, which holds one value or arrays of
// them.

// Returns a flat array of int64.
absl::StatusOr<Array> IntegersIn(const JsonFields& event,
                                 std::string_view name);

// Returns a flat array of int64, uint64 or float64, whichever loses nothing.
absl::StatusOr<Array> NumbersIn(const JsonFields& event, std::string_view name);

// Returns numbers if all the values fit int64, and otherwise texts.
absl::StatusOr<External> ExternalIdsIn(const JsonFields& event,
                                       std::string_view name, bool create);

// Adds the field to the attributes of `run`, whose ids have been read. Only the
// schema tells whether "12" is text or a number, so such rows are added as
// both.
absl::Status AddAttributeOf(const JsonFields& event, std::string_view name,
                            Events& run);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_
