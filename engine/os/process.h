// Facts about the running process, and help with surviving fork(), which
// Python's data loaders use freely.

#ifndef AETHERGRAPH_ENGINE_OS_PROCESS_H_
#define AETHERGRAPH_ENGINE_OS_PROCESS_H_

#include <pthread.h>
#include <unistd.h>

#include "engine/base/mutex.h"
#include "engine/os/resources.h"
#include "engine/os/system.h"

namespace aethergraph {

using os::PinThread;

// Remembers the process that created it. As a member, it tells an object
// whether it has been inherited through fork(), in which case the object's
// threads are gone and its connections belong to the parent.
class HomeProcess {
 public:
  bool forked() const { return getpid() != pid_; }

 private:
  pid_t pid_ = getpid();
};

// Returns the mutex that all instances of `Owner` share. fork() locks it first,
// so a child never finds it held by a thread that does not exist in the child.
// Never hold two such mutexes at once: fork() could deadlock.
template <class Owner>
Mutex& ForkSafeMutex() {
  static constinit Mutex mutex;
  // Clang cannot check a lock that one callback takes and another releases.
  constexpr auto kLock = []() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex.lock(); };
  constexpr auto kUnlock = []() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex.unlock();
  };
  [[maybe_unused]] static const int registered =
      pthread_atfork(kLock, kUnlock, kUnlock);
  return mutex;
}

}  // namespace aethergraph

#endif  // AETHERGRAPH_ENGINE_OS_PROCESS_H_
