// When the daemon stops, and what it tells systemd.
//
// A store survives being killed at any moment. So SIGTERM or SIGINT ends the
// process at once while it is still opening the graph, and later at a deadline,
// if stopping in good order takes that long.

#ifndef AETHERGRAPH_SERVER_LIFECYCLE_H_
#define AETHERGRAPH_SERVER_LIFECYCLE_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/status/status.h"

namespace aethergraph {

// Thread-safe.
class Lifecycle {
 public:
  // Call it once, before any thread starts, so that only its own gets signals.
  static Lifecycle& Start(std::chrono::seconds deadline);

  // From now on, a signal only ends the Wait.
  void Ready();

  // Until a signal or a Fail, whose status it returns.
  absl::Status Wait();

  void Fail(const absl::Status& status);

 private:
  [[noreturn]] void Watch(std::chrono::seconds deadline);

  std::mutex mutex_;
  std::condition_variable stop_;
  bool ready_ = false;
  bool stopping_ = false;
  absl::Status failure_;
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_LIFECYCLE_H_
