#ifndef AETHERGRAPH_SERVER_QUICK_QUERIES_H_
#define AETHERGRAPH_SERVER_QUICK_QUERIES_H_

#include "engine/sampling/query.h"

namespace aethergraph {

// Whether the query is so small that it should not wait behind batches for
// training, as when a service asks for one prediction. This goes by the request
// alone, which need not be valid.
bool IsQuick(const Query& query);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_QUICK_QUERIES_H_
