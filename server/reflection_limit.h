#ifndef AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_
#define AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_

#include <memory>

#include "grpcpp/support/server_interceptor.h"

namespace aethergraph {

// Reflection needs no token, and each of its calls holds a thread for as long
// as the caller likes. This cancels those past a few, so the rest stay free.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>
LimitReflection();

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_REFLECTION_LIMIT_H_
