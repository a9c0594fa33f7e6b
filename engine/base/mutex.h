// std::mutex and std::unique_lock, with the annotations that let Clang check at
// compile time that guarded data is touched only under its lock:
//
//   Mutex mutex_;
//   std::vector<Request*> queue_ ABSL_GUARDED_BY(mutex_);
//
// absl::Mutex has them too, but ThreadSanitizer cannot see inside the prebuilt
// library, and reports false races.

#ifndef AETHERGRAPH_ENGINE_BASE_MUTEX_H_
#define AETHERGRAPH_ENGINE_BASE_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace aethergraph {

class ABSL_LOCKABLE Mutex : public std::mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { std::mutex::lock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return std::mutex::try_lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { std::mutex::unlock(); }
};

// Holds a Mutex until the end of its scope. A condition variable can wait on
// it; mark the predicate with ABSL_EXCLUSIVE_LOCKS_REQUIRED.
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : unique_lock(mutex) {}
  MutexLock(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { unique_lock::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { unique_lock::unlock(); }
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_MUTEX_H_
