// Turns what users write into operations that match the schema exactly. Python,
// JSON and datagrams all come here, so a write has the same result, or the same
// error, by every way in.

#ifndef AETHERGRAPH_ENGINE_STORE_RESOLVE_H_
#define AETHERGRAPH_ENGINE_STORE_RESOLVE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/type_names.h"
#include "engine/store/event.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

inline TypeName NameOfType(const Events& events) {
  return events.type.empty() ? TypeName() : TypeName{events.type};
}

// Returns the edge attribute that an insert declares just by giving it: `time`
// as int64, or `edge_weight` as float32.
std::optional<AttributeInfo> AutomaticAttribute(std::string_view name);

// Like FindOwner, for an update, which needs the attribute to exist and may say
// "weight" for `edge_weight`.
absl::StatusOr<TypeId> FindUpdatedType(const Schema& schema,
                                       std::string_view attribute,
                                       std::optional<Kind> kind,
                                       const TypeName& name);

// Appends `operation` to `out`, with its rows converted to the element types
// and shapes of their attributes (see ConvertNumbers), and after an
// AddAttribute for each automatic attribute that it declares. The results still
// have to be admitted. On an error, `out` may have gained some of them.
absl::Status Resolve(Operation operation, const Schema& schema,
                     std::vector<Operation>& out);

// Does the same for events, after finding the type that they name.
absl::Status Resolve(const Events& events, const Schema& schema,
                     std::vector<Operation>& out);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_RESOLVE_H_
