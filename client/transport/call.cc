#include "client/transport/call.h"

#include <chrono>

#include "absl/time/clock.h"
#include "engine/base/status.h"
#include "proto/credentials.h"
#include "proto/wire.h"
#include "telemetry/trace_parent.h"

namespace aethergraph {

Call::Call(absl::Duration timeout, const std::string& token,
           Cancelled cancelled)
    : cancelled_(cancelled) {
  context_.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  if (!token.empty()) context_.AddMetadata(kAuthorization, kBearer + token);
  if (!trace_parent.empty()) context_.AddMetadata(kTraceParent, trace_parent);
}

Call::~Call() {
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

bool Call::Await() {
  void* tag = nullptr;
  bool ok = false;
  do {
    if (!gave_up_ && cancelled_()) {
      gave_up_ = true;
      context_.TryCancel();
    }
  } while (
      queue_.AsyncNext(
          &tag, &ok, std::chrono::system_clock::now() + kCancelPollInterval) ==
      grpc::CompletionQueue::TIMEOUT);
  return ok;
}

absl::Status Call::Outcome() const {
  AG_RETURN_IF_ERROR(CheckCancelled([&] { return gave_up_; }));
  // We did not cancel the call, so a daemon that is stopping did.
  if (status_.error_code() == grpc::StatusCode::CANCELLED) {
    return absl::UnavailableError("it is stopping");
  }
  return wire::Decode(status_);
}

}  // namespace aethergraph
