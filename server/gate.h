#ifndef AETHERGRAPH_SERVER_GATE_H_
#define AETHERGRAPH_SERVER_GATE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "server/access.h"
#include "server/metrics.h"

namespace aethergraph {

// Every call goes through this, to be authorised, traced, counted and logged.
class Gate {
 public:
  // Both outlive it.
  Gate(const AccessPolicy& access, Metrics& metrics)
      : access_(access), metrics_(metrics) {}

  grpc::Status Pass(const grpc::ServerContext& context, const char* method,
                    Right needed, absl::FunctionRef<absl::Status()> work) const;

 private:
  const AccessPolicy& access_;
  Metrics& metrics_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_GATE_H_
