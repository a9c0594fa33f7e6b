#ifndef AETHERGRAPH_CLIENT_SOURCE_H_
#define AETHERGRAPH_CLIENT_SOURCE_H_

#include "absl/status/statusor.h"
#include "engine/base/cancel.h"
#include "engine/sampling/batch.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// A graph to read from, in this process or in a daemon. Both give the same
// bytes and the same errors. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  virtual absl::StatusOr<Description> Describe(Cancelled cancelled) = 0;
  virtual absl::StatusOr<Batch> Read(const Query& query,
                                     Cancelled cancelled) = 0;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_SOURCE_H_
