#ifndef AETHERGRAPH_ENGINE_BASE_CANCEL_H_
#define AETHERGRAPH_ENGINE_BASE_CANCEL_H_

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace aethergraph {

// Tells whether the caller wants a call to stop. A long call polls it every few
// milliseconds, on the calling thread, and gives up once it returns true.
using Cancelled = absl::FunctionRef<bool()>;

// How often a blocked call wakes up to poll its Cancelled.
inline constexpr std::chrono::milliseconds kCancelPollInterval{20};

inline bool NeverCancelled() { return false; }

inline absl::Status CheckCancelled(Cancelled cancelled) {
  return cancelled() ? absl::CancelledError("the call was cancelled")
                     : absl::OkStatus();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_CANCEL_H_
