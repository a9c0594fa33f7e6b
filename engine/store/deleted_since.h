#ifndef AETHERGRAPH_ENGINE_STORE_DELETED_SINCE_H_
#define AETHERGRAPH_ENGINE_STORE_DELETED_SINCE_H_

#include "absl/status/status.h"
#include "engine/store/snapshot.h"
#include "engine/store/tags.h"

namespace aethergraph {

// Fails if any tag has a node, an edge or an attribute that `newest` has lost.
// The error names each such tag, and one thing that it still holds.
absl::Status CheckNoTagHoldsDeleted(Tags& tags, const Snapshot& newest);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_STORE_DELETED_SINCE_H_
