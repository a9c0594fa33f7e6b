#ifndef AETHERGRAPH_SERVER_INGEST_MERGE_H_
#define AETHERGRAPH_SERVER_INGEST_MERGE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "engine/store/write_batch.h"

namespace aethergraph {

// Joins each run of admitted operations that have the same kind, type and
// attributes into one with the same effect. A large operation is sorted and
// prefetched, and so costs far less for each edge to apply than many small
// ones.
absl::StatusOr<std::vector<Operation>> Merge(std::vector<Operation> operations,
                                             const Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_MERGE_H_
