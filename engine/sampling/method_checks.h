// Checks the options that belong to one sampling method.

#ifndef AETHERGRAPH_ENGINE_SAMPLING_METHOD_CHECKS_H_
#define AETHERGRAPH_ENGINE_SAMPLING_METHOD_CHECKS_H_

#include "absl/status/status.h"
#include "engine/graph/schema.h"
#include "engine/sampling/query.h"

namespace aethergraph {

// Refuses options that the method cannot honour, or that belong to another.
// This is the part of SamplingOptions::Check that follows the check of fanouts.
absl::Status CheckMethod(const SamplingOptions& options, const Schema& schema);

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_SAMPLING_METHOD_CHECKS_H_
