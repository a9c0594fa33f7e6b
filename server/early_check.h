#ifndef AETHERGRAPH_SERVER_EARLY_CHECK_H_
#define AETHERGRAPH_SERVER_EARLY_CHECK_H_

#include <memory>

#include "grpcpp/security/auth_metadata_processor.h"
#include "server/access.h"
#include "server/metrics.h"

namespace aethergraph {

// Returns a processor that refuses a call without a valid token as soon as its
// headers arrive. Interceptors and the Gate come too late for that: gRPC reads
// the whole of a call's one request before it runs them. The arguments must
// outlive the server.
std::shared_ptr<grpc::AuthMetadataProcessor> CheckTokensEarly(
    const AccessPolicy& access, Metrics& metrics);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_EARLY_CHECK_H_
