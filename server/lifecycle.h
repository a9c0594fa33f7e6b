// Decides when the daemon exits, and reports its state to systemd.
//
// A store survives being killed at any moment. So while the graph is still
// being opened, SIGTERM or SIGINT ends the process at once. Later, the signal
// starts an orderly shutdown, which is cut short at a deadline.

#ifndef AETHERGRAPH_SERVER_LIFECYCLE_H_
#define AETHERGRAPH_SERVER_LIFECYCLE_H_

#include <chrono>
#include <condition_variable>

#include "absl/status/status.h"
#include "engine/base/mutex.h"

namespace aethergraph {

// Thread-safe.
class Lifecycle {
 public:
  // Starts the thread that waits for signals. Call this once, before any other
  // thread starts, so that every thread inherits the blocking of those signals.
  static Lifecycle& Start(std::chrono::seconds shutdown_deadline);

  // Reports that the daemon is serving. From now on, a signal makes Wait return
  // instead of ending the process at once.
  void Ready();

  // Waits for a signal or a call of Fail. Returns Fail's status, if any.
  absl::Status Wait();

  // Shuts the daemon down as SIGTERM does, but with `status` as the reason.
  void Fail(const absl::Status& status);

 private:
  [[noreturn]] void HandleStopSignal(std::chrono::seconds shutdown_deadline);

  Mutex mutex_;
  std::condition_variable stopping_changed_;
  bool ready_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LIFECYCLE_H_
