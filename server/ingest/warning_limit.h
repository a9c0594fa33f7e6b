#ifndef AETHERGRAPH_SERVER_INGEST_WARNING_LIMIT_H_
#define AETHERGRAPH_SERVER_INGEST_WARNING_LIMIT_H_

#include <algorithm>
#include <chrono>

namespace aethergraph {

// Keeps a flood of bad messages from flooding the log. It allows a burst of
// warnings, and then one a second. For one thread at a time.
class WarningLimit {
 public:
  explicit WarningLimit(int burst) : burst_(burst) {}

  // Whether to log a warning now. If so, that warning is counted.
  bool Allows() {
    const Clock::time_point now = Clock::now();
    if (paid_until_ > now + std::chrono::seconds(burst_ - 1)) return false;
    paid_until_ = std::max(paid_until_, now) + std::chrono::seconds(1);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  const int burst_;
  Clock::time_point paid_until_;  // Each warning uses up one second.
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_SERVER_INGEST_WARNING_LIMIT_H_
