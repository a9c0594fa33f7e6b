#ifndef AETHERGRAPH_ENGINE_BASE_SLEEP_H_
#define AETHERGRAPH_ENGINE_BASE_SLEEP_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace aethergraph {

// For a thread that does something periodically. False once it is asked to
// stop.
inline bool SleepUnlessStopped(std::chrono::milliseconds time,
                               const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time,
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_SLEEP_H_
