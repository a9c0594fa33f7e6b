#ifndef AETHERGRAPH_SERVER_GATE_H_
#define AETHERGRAPH_SERVER_GATE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "grpcpp/server_context.h"
#include "server/callers.h"
#include "server/metrics.h"

namespace aethergraph {

// Authorises, traces, counts and logs each call of the service. Thread-safe.
class Gate {
 public:
  // `callers` and `metrics` must outlive the gate.
  Gate(Callers& callers, Metrics& metrics,
       const char* service = "aethergraph.v1.GraphService")
      : callers_(callers), metrics_(metrics), service_(service) {}

  // Runs `work` if the caller has the `needed` right, and returns the call's
  // status. If memory runs out in `work`, or while it reads a message from the
  // call's stream, the status is RESOURCE_EXHAUSTED.
  grpc::Status Pass(const grpc::ServerContext& context, const char* method,
                    Right needed, absl::FunctionRef<absl::Status()> work) const;
  // The same, but it also refuses a request with a field that is not known.
  grpc::Status Pass(const grpc::ServerContext& context, const char* method,
                    Right needed, const google::protobuf::Message& request,
                    absl::FunctionRef<absl::Status()> work) const;

  absl::Status Check(const grpc::ServerContext& context, Right needed) const {
    return callers_.Require(context, needed);
  }
  Caller Identify(const grpc::ServerContext& context) const {
    return callers_.Identify(context);
  }

 private:
  Callers& callers_;
  Metrics& metrics_;
  const char* const service_;
};

// Returns the newest epoch that the caller says it has seen, or zero.
uint64_t EpochSeenBy(const grpc::ServerContext& context);

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_GATE_H_
