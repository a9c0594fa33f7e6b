#ifndef AETHERGRAPH_CLIENT_TRANSPORT_CALL_H_
#define AETHERGRAPH_CLIENT_TRANSPORT_CALL_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "engine/base/cancel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/completion_queue.h"

namespace aethergraph {

// One gRPC call, made step by step from one thread. Unlike the blocking API, it
// keeps polling `cancelled` while it waits, which is how Ctrl-C gets through.
class Call {
 public:
  // `token` may be empty.
  Call(absl::Duration timeout, const std::string& token, Cancelled cancelled);
  ~Call();

  grpc::ClientContext* context() { return &context_; }
  grpc::CompletionQueue* queue() { return &queue_; }

  // Waits for the one operation that is outstanding; returns its `ok`.
  bool Await();

  // Ends a unary or a streaming call, and returns its status.
  template <class... Response>
  absl::Status Finish(auto& rpc, Response*... response) {
    rpc.Finish(response..., &status_, this);
    Await();
    return Outcome();
  }

 private:
  absl::Status Outcome() const;

  const Cancelled cancelled_;
  grpc::ClientContext context_;
  grpc::CompletionQueue queue_;
  grpc::Status status_;
  bool gave_up_ = false;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_CLIENT_TRANSPORT_CALL_H_
