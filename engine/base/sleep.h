#ifndef AETHERGRAPH_ENGINE_BASE_SLEEP_H_
#define AETHERGRAPH_ENGINE_BASE_SLEEP_H_

#include <chrono>
#include <condition_variable>
#include <stop_token>

#include "engine/base/mutex.h"

namespace aethergraph {

// Sleeps for `time`, or until a stop is requested. Returns false if one has
// been, so that a periodic task can use it as its loop's condition.
inline bool SleepUnlessStopped(std::chrono::milliseconds time,
                               const std::stop_token& stop) {
  Mutex mutex;
  MutexLock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time,
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_SLEEP_H_
