#ifndef AETHERGRAPH_ENGINE_BASE_CANCEL_H_
#define AETHERGRAPH_ENGINE_BASE_CANCEL_H_

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Long calls poll this every few milliseconds, on the calling thread, and give
// up once it returns true.
using Cancelled = absl::FunctionRef<bool()>;

// How often a call that is waiting polls.
inline constexpr std::chrono::milliseconds kCancelPollInterval{20};

inline bool NeverCancelled() { return false; }

inline absl::Status CheckCancelled(Cancelled cancelled) {
  return cancelled() ? absl::CancelledError("the call was cancelled")
                     : absl::OkStatus();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_CANCEL_H_
