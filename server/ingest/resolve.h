#ifndef AETHERGRAPH_SERVER_INGEST_RESOLVE_H_
#define AETHERGRAPH_SERVER_INGEST_RESOLVE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/schema.h"
#include "engine/store/event.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// The operations that do what the events say, in a graph with this schema. They
// still have to be admitted. As in Python, the first times or weights of an
// edge type without edges declare that attribute.
absl::StatusOr<std::vector<Operation>> Resolve(const Events& events,
                                               const Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_RESOLVE_H_
