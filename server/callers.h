#ifndef AETHERGRAPH_SERVER_CALLERS_H_
#define AETHERGRAPH_SERVER_CALLERS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/base/mutex.h"
#include "grpcpp/server_context.h"
#include "server/access.h"
#include "server/caller.h"
#include "server/work_slots.h"

namespace aethergraph {

// Returns the value of a call's header, or an empty string.
std::string_view Header(const grpc::ServerContext& context, const char* name);

// Tracks the open calls of those who have a token or a certificate, to limit
// their number and to end those whose token is revoked. Thread-safe.
class Callers {
 public:
  // The limit that a call counts against. Each credential has one of each.
  enum class Lane : uint8_t { kUnlimited, kGraph, kReplication };

  // A credential may have `calls_each` calls running in the graph's lane, and
  // `queue_length` more waiting. `access` must outlive this object.
  Callers(const AccessPolicy& access, size_t calls_each, size_t queue_length)
      : access_(access), calls_each_(calls_each), queue_length_(queue_length) {}

  Caller Identify(const grpc::ServerContext& context) const;

  // Checks that the call has the `needed` right. If it is within Run, it needs
  // that right from now on.
  absl::Status Require(const grpc::ServerContext& context, Right needed);

  // Runs `work` once the caller has room for another call in `lane`.
  absl::Status Run(const grpc::ServerContext& context, Right needed, Lane lane,
                   absl::FunctionRef<absl::Status()> work);

  // Cancels the calls within Run whose tokens no longer have the right.
  void CancelRevoked();

 private:
  // The calls of one credential in one lane.
  struct Calls {
    Calls(size_t at_once, size_t queue_length) : slots(at_once, queue_length) {}

    WorkSlots slots;
    size_t open = 0;  // The entry is erased when this falls to 0.
  };

  const AccessPolicy& access_;
  const size_t calls_each_;
  const size_t queue_length_;
  Mutex mutex_;
  std::map<const grpc::ServerContext*, Right> open_ ABSL_GUARDED_BY(mutex_);
  std::map<std::pair<std::string, Lane>, Calls> calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_CALLERS_H_
