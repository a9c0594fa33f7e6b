#ifndef AETHERGRAPH_ENGINE_BASE_GUARDED_H_
#define AETHERGRAPH_ENGINE_BASE_GUARDED_H_

#include <utility>

#include "engine/base/mutex.h"

namespace aethergraph {

// A value that any thread may copy or replace. It stands in for std::atomic of
// a smart pointer, which the C++ library of macOS lacks.
template <class T>
class Guarded {
 public:
  T load() const {
    const MutexLock lock(mutex_);
    return value_;
  }

  // The old value is destroyed after the lock is released.
  void store(T value) {
    const MutexLock lock(mutex_);
    std::swap(value_, value);
  }

 private:
  mutable Mutex mutex_;
  T value_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_BASE_GUARDED_H_
