// Reads the numbers and the ids in the fields of a JSON event.

#ifndef AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_
#define AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_

#include <string>

#include "absl/status/statusor.h"
#include "engine/graph/external.h"
#include "engine/memory/array.h"
#include "nlohmann/json.hpp"

namespace aethergraph {

// Each of these reads the field `name`, which holds one value or arrays of
// them.

// Returns a flat array of int64.
absl::StatusOr<Array> IntegersIn(const nlohmann::json& event,
                                 const std::string& name);

// Returns a flat array of int64, uint64 or float64, whichever loses nothing.
absl::StatusOr<Array> NumbersIn(const nlohmann::json& event,
                                const std::string& name);

// Returns numbers if all the values fit int64, and otherwise texts.
absl::StatusOr<External> ExternalIdsIn(const nlohmann::json& event,
                                       const std::string& name, bool create);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_JSON_VALUES_H_
