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
  // Unlike condition_variable_any, these allocate nothing, so a thread that
  // sleeps outlives a lack of memory.
  Mutex mutex;
  std::condition_variable stopped;
  const std::stop_callback wake(stop, [&] {
    const MutexLock lock(mutex);
    stopped.notify_one();
  });
  MutexLock lock(mutex);
  stopped.wait_for(lock, time, [&] { return stop.stop_requested(); });
  return !stop.stop_requested();
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_SLEEP_H_
