#ifndef AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_
#define AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_

#include <memory>

#include "grpcpp/support/server_interceptor.h"

namespace aethergraph {

// Returns an interceptor that cancels a call of gRPC's reflection service if 32
// are already open. Such a call needs no token and holds a thread for as long
// as the caller likes, so without a limit anyone could take all the threads.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>
LimitReflection();

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_
